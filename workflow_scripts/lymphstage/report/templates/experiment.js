// Shows the parts of the page that belong to the chosen experiment. Links to slides carry the choice along.
const chooser = document.getElementById("experiment");
const asked = new URLSearchParams(location.search).get("experiment");
if ([...chooser.options].some((option) => option.value === asked)) chooser.value = asked;

function showExperiment() {
  for (const part of document.querySelectorAll("[data-experiment]")) {
    part.toggleAttribute("hidden", !part.dataset.experiment.split(" ").includes(chooser.value));
  }
}
chooser.addEventListener("change", showExperiment);
showExperiment();
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href*='.html']");
  if (link) link.search = new URLSearchParams({ experiment: chooser.value });
});
