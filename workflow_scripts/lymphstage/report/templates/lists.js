// The sortable lists of slides and of patients. Users' words enter the page only as text nodes.
const RANKS = "negative itc micro macro pN0 pN0(i+) pN1mi pN1 pN1a pN1b pN2 pN2a pN2b pN3".split(" ");
const collator = new Intl.Collator(undefined, { numeric: true });

function compare(a, b) {
  if (RANKS.includes(a) && RANKS.includes(b)) return RANKS.indexOf(a) - RANKS.indexOf(b);
  return typeof a === "string" ? collator.compare(a, b) : a - b;
}

function element(tag, textContent, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent, ...properties });
}

function badge(isNew) {
  return isNew ? [" ", element("mark", "new")] : [];
}

function textOf(cell) {
  return [cell].flat().map((part) => part.textContent ?? part).join(" ");
}

// Each row has the values to sort by, the nodes to show, and whether it needs attention, which puts it first.
// A column that is empty in every row is left out.
// In the address, the filter is `slides=breast+micro`, and `slides-sort=-8` sorts down by the eighth column.
function sortable(id, name, rowsOf) {
  const table = document.getElementById(id);
  if (!table) return;
  const headers = [...table.tHead.rows[0].cells];
  const filter = document.getElementById(`${id}-filter`);
  let order = 1;

  painters.push((view) => {
    const asked = Number(view.get(`${name}-sort`));
    order = headers[Math.abs(asked) - 1] ? asked : 1;
    const [column, direction] = [Math.abs(order) - 1, Math.sign(order)];
    const typed = view.get(name) ?? "";
    if (filter.value !== typed) filter.value = typed;
    const words = typed.toLowerCase().split(/\s+/);
    const all = rowsOf(lists.results[chooser.value]);
    const rows = all.filter((row) => {
      const text = row.shown.map(textOf).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    document.getElementById(`${id}-count`).value = `${rows.length} of ${all.length}`;
    rows.sort((a, b) => b.troubled - a.troubled || direction * compare(a.values[column], b.values[column]));
    const used = headers.map((_, index) => all.some((row) => textOf(row.shown[index])));
    headers.forEach((header, index) => (header.hidden = !used[index]));
    const body = document.createElement("tbody");
    for (const row of rows) {
      const line = body.appendChild(document.createElement("tr"));
      line.className = row.troubled ? "troubled" : "";
      row.shown.forEach((content, index) => Object.assign(line.insertCell(), { hidden: !used[index] }).append(...[content].flat()));
    }
    table.tBodies[0].replaceWith(body);
    headers.forEach((header, index) => (header.ariaSort = index !== column ? null : direction > 0 ? "ascending" : "descending"));
  });
  headers.forEach((header, index) =>
    header.addEventListener("click", () => changeView({ [`${name}-sort`]: order === index + 1 ? -order : index + 1 })),
  );
  filter.addEventListener("input", () => changeView({ [name]: filter.value }));
}

const newSlides = new Set(lists.new);
sortable("slide-list", "slides", (results) =>
  lists.slides.flatMap(([slide, cohort, split, patient, label], index) => {
    // A fold has only the slides that it holds out.
    if (!results.slides[index]) return [];
    const [category, status, score, millimetres, review] = results.slides[index];
    const words = [cohort, split, patient, label, category, status];
    const link = element("a", slide, { href: `${folder}slides/${slide}.html` });
    const shown = [[link, ...badge(newSlides.has(slide))], ...words, score, millimetres, review];
    return { values: [slide, ...words, Number(score), Number(millimetres), review], shown, troubled: status !== "" };
  }),
);

const patientFiles = new Map(lists.files);
sortable("patient-list", "patients", (results) => {
  const chips = new Map(lists.files.map(([patient]) => [patient, []]));
  const withNewSlides = new Set();
  lists.slides.forEach(([slide, , , patient, , node], index) => {
    if (!results.slides[index]) return;
    const [category, status] = results.slides[index];
    const call = [category, status.split(":")[0]].filter(Boolean).join(", ");
    const properties = { href: `${folder}slides/${slide}.html`, className: `chip ${status ? "worse" : category}` };
    chips.get(patient)?.push(element("a", `${node ? `node ${node}` : slide}: ${call}`, properties), " ");
    if (newSlides.has(slide)) withNewSlides.add(patient);
  });
  return results.patients.map(([patient, stage, positive, nodes, millimetres, review, note, troubled]) => {
    const link = element("a", patient, { href: `${folder}patients/${chooser.value}/${patientFiles.get(patient)}` });
    const bounds = [stage, positive].map((text) => text.replace("at least ", ""));
    const slides = [...chips.get(patient), element("div", note, { className: "note" })];
    return {
      values: [patient, ...bounds, nodes, Number(millimetres), slides.length, review],
      shown: [[link, ...badge(withNewSlides.has(patient))], stage, positive, nodes, millimetres, slides, review],
      troubled,
    };
  });
});
