// The address holds the whole view. Controls only change the address, and the page is drawn from it, so that Back, a
// reload and a sent link all show the same.
const chooser = document.getElementById("experiment");
const experiments = [...chooser.options].map((option) => option.value);
// Each is called with the address's parameters whenever they may have changed.
const painters = [];

function changeView(changes) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
  drawView();
}

function drawView() {
  const view = new URLSearchParams(location.search);
  const asked = view.get("experiment");
  if (!asked) return changeView({ experiment: experiments[0] });
  const known = experiments.includes(asked);
  chooser.value = known ? asked : experiments[0];
  const notice = document.getElementById("unknown-experiment");
  notice.hidden = known;
  notice.textContent = known ? "" : `This report has no experiment "${asked}". It shows ${chooser.value}.`;
  for (const part of document.querySelectorAll("[data-experiment]")) {
    part.toggleAttribute("hidden", !part.dataset.experiment.split(" ").includes(chooser.value));
  }
  for (const paint of painters) paint(view);
  carryAlong(view);
}

// A marked place belongs to one slide, so a link has only its own. A missed slide opens in the run that missed it.
function carryAlong(view) {
  view.delete("mark");
  const shared = view.toString();
  for (const link of document.querySelectorAll("a[data-run]")) {
    link.search = new URLSearchParams({ ...Object.fromEntries(view), experiment: link.dataset.run });
  }
  for (const link of document.querySelectorAll("a[href*='.html']:not([data-run])")) {
    link.search = link.dataset.mark ? `${shared}&mark=${link.dataset.mark}` : shared;
  }
}

chooser.addEventListener("change", () => changeView({ experiment: chooser.value }));
addEventListener("popstate", drawView);
addEventListener("pageshow", (event) => event.persisted && drawView());
