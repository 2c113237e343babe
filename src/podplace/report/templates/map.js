// The pools, drawn as blocks of nodes. Text only ever enters the page as text nodes.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// A set of nodes is a list of their indexes, or one bit for each in hexadecimal.
function hasNode(set, index) {
  if (typeof set !== "string") return set.includes(index);
  return Boolean((parseInt(set[set.length - 1 - (index >> 2)] ?? "0", 16) >> (index & 3)) & 1);
}

const pools = [...document.querySelectorAll(".pool")].map((card, position) => {
  const moments = data.pools[position].map((members) => new Map(members.map(
    ([index, zone, cpu, memory, pods, isCordoned]) => [index, { zone, cpu, memory, pods, isCordoned }])));
  // Each moment draws a node in the same place: today's by zone, and then the added ones.
  const byZone = (own) => [...own.keys()].sort((a, b) => (own.get(a).zone ?? "").localeCompare(own.get(b).zone ?? ""));
  return { card, moments, name: card.querySelector("h3").textContent, nodes: [...new Set(moments.flatMap(byZone))] };
});

const blocks = new Map();
const mapHelp = [...byId("node").childNodes];
let litMarks = [];

function drawPools(onChoice) {
  const most = pools.reduce((top, pool) => Math.max(top, pool.nodes.length), 0);
  const side = most <= 14 ? 28 : most <= 60 ? 18 : most <= 400 ? 12 : 8;
  byId("pools").style.setProperty("--side", `${side}px`);
  for (const pool of pools) {
    pool.card.querySelector("h3 button").onclick = () => onChoice(pool.name, pool.nodes);
    pool.card.querySelectorAll(".nodes").forEach((grid, moment) => {
      for (const index of pool.nodes) {
        const node = pool.moments[moment].get(index);
        if (!node && !moment) continue;
        const state = !node ? "gone" : !pool.moments[0].has(index) ? "added" : node.isCordoned ? "cordoned" : "";
        const block = grid.appendChild(element("i"));
        block.role = "option";
        block.ariaLabel = data.nodes[index];
        blocks.set(block, { index, node, moment, state });
      }
      listenTo(grid, (block) => {
        const { index } = blocks.get(block);
        onChoice(data.nodes[index], [index]);
        block.ariaSelected = "true";
      });
    });
  }
  byId("measure")?.addEventListener("change", paintNodes);
  paintNodes();
}

// A pool is one stop for the Tab key, and the arrows move within it.
function listenTo(grid, choose) {
  let position = 0;
  function moveTo(wanted) {
    position = Math.min(Math.max(wanted, 0), grid.children.length - 1);
    const block = grid.children[position];
    byId("active")?.removeAttribute("id");
    block.id = "active";
    grid.setAttribute("aria-activedescendant", "active");
    describeNode(block);
    return block;
  }
  if (!grid.children.length) return grid.removeAttribute("tabindex");
  grid.onfocus = () => moveTo(position);
  grid.onmouseover = ({ target }) => blocks.has(target) && describeNode(target);
  grid.onclick = ({ target }) => blocks.has(target) && choose(moveTo([...grid.children].indexOf(target)));
  grid.onkeydown = (event) => {
    const all = [...grid.children];
    const across = all.filter((block) => block.offsetTop === all[0].offsetTop).length;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across, Home: -all.length, End: all.length };
    if (event.key in steps) moveTo(position + steps[event.key]).scrollIntoView({ block: "nearest" });
    else if (event.key === "Enter" || event.key === " ") choose(all[position]);
    else return;
    event.preventDefault();
  };
}

const marksOn = ({ index, moment }) =>
  litMarks.filter((mark) => (mark.moment ?? moment) === moment && hasNode(mark.set, index));

function describeNode(block) {
  const { index, node, state } = blocks.get(block);
  const percent = (share) => (share === null ? "unknown" : `${Math.round(100 * share)}%`);
  const facts = [state === "gone" ? "drained" : state, node?.zone && `zone ${node.zone}`];
  if (node && data.podsSeen !== "none") {
    const floor = data.podsSeen === "some" ? "at least " : "";
    facts.push(`${floor}${counted(node.pods, "pod")}`, `CPU ${percent(node.cpu)}`, `memory ${percent(node.memory)}`);
  }
  byId("node").replaceChildren(
    element("b", "", data.nodes[index]), ` ${facts.filter(Boolean).join(" · ")}`,
    element("br"), marksOn(blocks.get(block)).map((mark) => mark.text).join("; "));
}

function paintNodes() {
  const measure = byId("measure")?.value;
  for (const [block, about] of blocks) {
    const { node, state } = about;
    const share = !node || !measure ? 0 : measure === "both" ? Math.max(node.cpu, node.memory) : node[measure] ?? 0;
    const tone = marksOn(about).find((mark) => mark.tone !== "plain")?.tone;
    block.className = `${state} ${tone ? `marked ${tone}` : share >= 0.9 ? "full" : ""}`;
    block.style.setProperty("--share", `${Math.round(100 * share)}%`);
  }
}

function lightUp(marks) {
  litMarks = marks ?? [];
  byId("pools").classList.toggle("lit", litMarks.length > 0);
  byId("node").replaceChildren(...mapHelp);
  paintNodes();
  const first = document.querySelector(".marked")?.closest(".pool");
  const { scrollTop, clientHeight } = byId("pools");
  if (first && (first.offsetTop < scrollTop || first.offsetTop > scrollTop + clientHeight / 2)) {
    byId("pools").scrollTop = first.offsetTop;
  }
}
