// The sortable lists of slides and of patients. Users' words enter the page only as text nodes.
const RANKS = ["negative", "itc", "micro", "macro", "pN0", "pN0(i+)", "pN1mi", "pN1", "pN2", "pN3"];
const collator = new Intl.Collator(undefined, { numeric: true });

function compare(a, b) {
  if (RANKS.includes(a) && RANKS.includes(b)) return RANKS.indexOf(a) - RANKS.indexOf(b);
  return typeof a === "string" ? collator.compare(a, b) : a - b;
}

function slideLink(slide, text = slide) {
  return Object.assign(document.createElement("a"), { href: `${slidesFolder}${slide}.html`, textContent: text });
}

// Each row has the values to sort by, the nodes to show, and whether it needs attention, which puts it first.
function sortable(id, rowsOf) {
  const table = document.getElementById(id);
  if (!table) return;
  const headers = [...table.tHead.rows[0].cells];
  const filter = document.getElementById(`${id}-filter`);
  let column = 0;
  let direction = 1;

  function draw() {
    const words = filter.value.toLowerCase();
    const all = rowsOf(lists.results[chooser.value]);
    const rows = all.filter((row) => row.values.join(" ").toLowerCase().includes(words));
    document.getElementById(`${id}-count`).value = `${rows.length} of ${all.length}`;
    rows.sort((a, b) => b.troubled - a.troubled || direction * compare(a.values[column], b.values[column]));
    const body = document.createElement("tbody");
    for (const row of rows) {
      const line = body.appendChild(document.createElement("tr"));
      line.className = row.troubled ? "worse" : "";
      for (const content of row.shown) line.insertCell().append(...[content ?? ""].flat());
    }
    table.tBodies[0].replaceWith(body);
    headers.forEach((header, index) => (header.ariaSort = index !== column ? null : direction > 0 ? "ascending" : "descending"));
  }
  headers.forEach((header, index) =>
    header.addEventListener("click", () => {
      direction = index === column ? -direction : 1;
      column = index;
      draw();
    }),
  );
  filter.addEventListener("input", draw);
  chooser.addEventListener("change", draw);
  draw();
}

sortable("slide-list", (results) =>
  lists.slides.map(([slide, cohort, split, patient, label], index) => {
    const [category, status, score, millimetres] = results.slides[index];
    const words = [cohort, split, patient, label, category, status];
    const shown = [slideLink(slide), ...words, score?.toFixed(4), millimetres?.toFixed(2)];
    return { values: [slide, ...words, score, millimetres], shown, troubled: status !== "" };
  }),
);

sortable("patient-list", (results) => {
  const nodes = new Map();
  lists.slides.forEach(([slide, , , patient, , node], index) => {
    const [category, status] = results.slides[index];
    const call = [category, status.split(":")[0]].filter(Boolean).join(", ");
    const link = slideLink(slide, `${node ? `node ${node}` : slide}: ${call}`);
    link.className = "chip";
    nodes.set(patient, [...(nodes.get(patient) ?? []), link, " "]);
  });
  return results.patients.map(([patient, stage, positive, note, troubled]) => {
    const words = [patient, stage, positive, note];
    const links = nodes.get(patient) ?? [];
    return { values: [...words, links.length], shown: [...words, links], troubled };
  });
});
