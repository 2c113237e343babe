// The list of workloads, its filters, and the reasons for each.
const ROWS_AT_A_TIME = 50;
const textOf = (number) => data.texts[number];
const marks = data.marks.map(([tone, text, set, moment]) => ({ tone, text: textOf(text), set: data.sets[set], moment }));
const markLists = data.markLists.map((numbers) => numbers.map((number) => marks[number]));
const workloads = data.rows.map(([kind, namespace, name, summary, verdicts, details, markList]) => ({
  kind: textOf(kind),
  namespace: textOf(namespace),
  name: `${textOf(namespace)}/${textOf(name)}`,
  summary: textOf(summary),
  verdicts: verdicts.map(textOf),
  details: details.map(textOf),
  marks: markLists[markList],
}));
for (const each of workloads) {
  each.words = [each.kind, each.name, each.summary, ...each.verdicts, ...each.details].join(" ").toLowerCase();
}

const verdictButtons = [...byId("verdicts").querySelectorAll("button")];
const viewButtons = [...byId("views").querySelectorAll("[aria-pressed]")];
let place = null; // The node or pool to which the list is limited.
let matching = [];

function showView(view) {
  for (const button of viewButtons) {
    button.ariaPressed = button.value === view;
    byId(button.value).hidden = button.value !== view;
  }
}

function applyFilters(only) {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const namespace = byId("namespace").value;
  const verdicts = verdictButtons.filter((button) => button.ariaPressed === "true").map((button) => button.value);
  matching = only ?? workloads.filter((each) =>
    (!namespace || each.namespace === namespace)
    && (!verdicts.length || each.verdicts.some((verdict) => verdicts.includes(verdict)))
    && (!place || each.marks.some((mark) => place.marks.has(mark)))
    && words.every((word) => each.words.includes(word)));
  const isFiltered = Boolean(words.length || namespace || verdicts.length || place);
  const all = counted(workloads.length, "workload");
  const some = `${matching.length.toLocaleString("en")} of ${all}${place ? `, on ${place.name}` : ""}`;
  byId("shown").textContent = isFiltered ? some : all;
  byId("clear").hidden = !isFiltered;
  byId("rows").replaceChildren();
  if (litMarks.length) lightUp(null);
  showMoreRows();
  showView("workloads");
}

function resetFilters() {
  byId("search").value = byId("namespace").value = "";
  for (const button of verdictButtons) button.ariaPressed = false;
  choosePlace(null);
}

function choosePlace(name, nodes) {
  document.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  const wanted = new Set(nodes);
  const isThere = ({ tone, set }) => tone !== "plain"
    && (typeof set === "string" ? nodes.some((index) => hasNode(set, index)) : set.some((index) => wanted.has(index)));
  place = name === null ? null : { name, marks: new Set(marks.filter(isThere)) };
}

function showMoreRows() {
  const start = byId("rows").children.length;
  byId("rows").append(...matching.slice(start, start + ROWS_AT_A_TIME).map(rowOf));
  byId("more").hidden = start + ROWS_AT_A_TIME >= matching.length;
  return byId("rows").children[start];
}

function rowOf(workload) {
  const badges = workload.verdicts.map((verdict) => element("span", `badge ${data.tones[verdict]}`, verdict));
  const summary = element("summary", "",
    element("span", "", element("span", "kind", workload.kind), " ", element("b", "", workload.name)),
    element("small", "", workload.summary),
    element("span", "badges", ...badges));
  const row = element("details", "row", summary);
  summary.onclick = () => {
    if (row.open) return lightUp(null);
    document.querySelector(".row[open]")?.removeAttribute("open");
    if (row.children.length === 1) row.append(...reasonsOf(workload));
    lightUp(workload.marks);
  };
  return row;
}

function reasonsOf(workload) {
  const placed = (mark) => element("li", mark.tone, `${mark.text}: `, element("span", "", whereIs(mark.set)));
  const lit = workload.marks.filter((mark) => mark.tone !== "plain").map(placed);
  const others = workload.marks.filter((mark) => mark.tone === "plain").map(placed);
  const own = element("ul", "", ...workload.details.map((text) => element("li", "", text)), ...lit);
  const heading = element("h4", "", lit.length ? "Why not elsewhere" : "Why not");
  return others.length ? [own, heading, element("ul", "", ...others)] : [own];
}

// A whole pool goes by its name, and a few of its nodes by theirs.
function whereIs(set) {
  const places = pools.flatMap(({ name, nodes }) => {
    const own = nodes.filter((index) => hasNode(set, index));
    if (!own.length) return [];
    if (own.length === nodes.length) return [name];
    return [`${own.length <= 3 ? own.map((index) => data.nodes[index]).sort().join(", ") : counted(own.length, "node")} of ${name}`];
  });
  return places.length > 5 ? `${places.slice(0, 4).join("; ")} and ${places.length - 4} more pools` : places.join("; ");
}

// A workload's name in a finding opens that workload.
function linkNames() {
  const named = new Map();
  for (const each of workloads) {
    const [name] = each.name.split(" "); // Without its component.
    named.set(name, [...(named.get(name) ?? []), each]);
  }
  const walker = document.createTreeWalker(byId("findings"), NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) if (!walker.currentNode.parentNode.matches("code")) texts.push(walker.currentNode);
  for (const text of texts) {
    const parts = text.data.split(/(?<![\w.-])([\w.-]+\/[\w.-]*\w)/);
    if (parts.some((part) => named.has(part))) {
      text.replaceWith(...parts.map((part) => (named.has(part) ? element("button", "link", part) : part)));
    }
  }
  byId("findings").onclick = ({ target }) => {
    if (!target.matches(".link")) return;
    resetFilters();
    byId("search").value = target.textContent;
    applyFilters(named.get(target.textContent));
    const summary = byId("rows").querySelector("summary");
    summary.click();
    summary.focus();
  };
}

const refilter = () => applyFilters();
byId("search").oninput = byId("namespace").onchange = refilter;
byId("more").onclick = () => showMoreRows().firstChild.focus();
byId("clear").onclick = () => {
  resetFilters();
  refilter();
  byId("search").focus();
};
for (const button of viewButtons) button.onclick = () => showView(button.value);
for (const button of verdictButtons) {
  button.onclick = () => {
    button.ariaPressed = button.ariaPressed !== "true";
    refilter();
  };
}
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape") {
    resetFilters();
    refilter();
  }
};

drawPools((name, nodes) => {
  choosePlace(name, nodes);
  refilter();
});
linkNames();
refilter();
if (byId("findings").children.length) showView("findings");
