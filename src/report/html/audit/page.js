"use strict";
// The page is complete without this script, which only filters and sorts the rows that are there.
// What is chosen lives in the URL's fragment, so that Back, a reload and a copied link all show the same rows.
const section = document.querySelector("#sessions");
const body = section.querySelector("tbody");
const rows = [...body.rows];
const headers = [...section.querySelectorAll("th")];
const bars = [...document.querySelectorAll(".bar")];
const search = section.querySelector("input");
const showAll = section.querySelector("#show-all");
// What a row holds is its cells, its verdicts, its findings and its steps, and not the headings that every row has.
const HELD = "summary, td ~ td, details > p, li";
const searchable = new Map(
  rows.map((row) => [row, [...row.querySelectorAll(HELD)].map((part) => part.textContent).join("\n").toLowerCase()]),
);
let sortedBy = "";

function stateInUrl() {
  return { show: "", search: "", sort: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

function change(changes, { isNewStep = true } = {}) {
  const url = new URL(location.href);
  url.hash = new URLSearchParams(Object.entries({ ...stateInUrl(), ...changes }).filter(([, value]) => value));
  history[isNewStep ? "pushState" : "replaceState"](null, "", url);
  draw();
}

function isIn(row, tag) {
  const isCell = tag.startsWith("c");
  return isCell ? row.dataset.cells[Number(tag.slice(1))] === "1" : row.dataset.tags.split(" ").includes(tag);
}

function draw() {
  const state = stateInUrl();
  const chosen = bars.find((bar) => bar.dataset.tag === state.show);
  const words = state.search.trim().toLowerCase();
  if (search.value !== state.search) search.value = state.search;
  for (const bar of bars) bar.ariaPressed = String(bar === chosen);
  sortRows(state.sort);
  for (const row of rows) row.hidden = !((!chosen || isIn(row, state.show)) && searchable.get(row).includes(words));
  showAll.hidden = !chosen && !words;
  section.querySelector(".tall").scrollTop = 0;
  report(chosen, words);
}

/** Gives the true count first, and then how many of those this page has. */
function report(chosen, words) {
  const { total, unit, units, command } = section.dataset;
  const number = (count) => count.toLocaleString("en");
  const count = Number(chosen?.dataset.count ?? total);
  const listed = rows.filter((row) => !chosen || isIn(row, chosen.dataset.tag)).length;
  const shown = rows.filter((row) => !row.hidden).length;
  const sentences = [`${number(count)} ${count === 1 ? unit : units} ${chosen?.dataset.which ?? "in all"}.`];
  if (listed < count) sentences.push(`This page has ${number(listed)} of them.`);
  if (words) sentences.push(`The search finds ${number(shown)} of ${listed < count ? "those" : "them"}.`);
  const flags = chosen ? chosen.dataset.flags : "";
  const hasCommand = listed < count;
  if (hasCommand) sentences.push(flags === undefined ? `This lists every ${unit}:` : "This lists them all:");
  section.querySelector("[role=status]").textContent = sentences.join(" ");
  const line = section.querySelector("#list-command");
  line.textContent = `${command} ${flags ?? ""}`.trim();
  line.hidden = !hasCommand;
}

/** `order` is a column's name, with a leading - for downwards. Unknown numbers come last either way. */
function sortRows(order) {
  if (order === sortedBy) return;
  sortedBy = order;
  const direction = order.startsWith("-") ? -1 : 1;
  const header = headers.find((header) => header.dataset.column === order.replace(/^-/, ""));
  for (const other of headers) other.ariaSort = other !== header ? null : direction === 1 ? "ascending" : "descending";
  if (!header) return body.append(...rows);
  const isNumeric = header.classList.contains("n");
  const key = (row) => {
    const cell = row.cells[header.cellIndex];
    if (isNumeric) return Number(cell.dataset.value ?? direction * Number.MAX_VALUE);
    return (cell.querySelector("summary") ?? cell).textContent;
  };
  const keyed = rows.map((row) => [key(row), row]);
  keyed.sort(([a], [b]) => direction * (isNumeric ? a - b : a.localeCompare(b)));
  body.append(...keyed.map(([, row]) => row));
}

function goToTable() {
  section.querySelector("h2").focus({ preventScroll: true });
  section.scrollIntoView();
}

for (const bar of bars) {
  bar.addEventListener("click", () => {
    change({ show: bar.dataset.tag, search: "" });
    goToTable();
  });
}
for (const header of headers) {
  // Whoever sorts by a number is mostly after the highest.
  const { column } = header.dataset;
  const [first, second] = header.classList.contains("n") ? [`-${column}`, column] : [column, `-${column}`];
  header.addEventListener("click", () => change({ sort: sortedBy === first ? second : first }));
}
// Starting a search is one step back, however many letters follow.
search.addEventListener("input", () => change({ search: search.value }, { isNewStep: !stateInUrl().search }));
showAll.addEventListener("click", () => {
  change({ show: "", search: "" });
  search.focus();
});
function closeCard(card) {
  if (!card) return;
  card.open = false;
  card.querySelector("summary").focus();
}

body.addEventListener("keydown", ({ key, target }) => key === "Escape" && closeCard(target.closest("details")));
document.querySelector(".skip").addEventListener("click", (event) => {
  // The fragment holds what is chosen.
  event.preventDefault();
  goToTable();
});
body.addEventListener("click", ({ target }) => {
  if (target.matches(".close")) closeCard(target.closest("details"));
  if (!target.closest("details")) target.closest("tr")?.querySelector("details").toggleAttribute("open");
});
addEventListener("popstate", draw);
for (const element of document.querySelectorAll(".scripted")) element.hidden = false;
draw();
if (location.hash) goToTable();
