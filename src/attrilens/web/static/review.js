// Labels that the model doubts, to keep or to correct.
import { call, complain, latest, pictureUrl } from "/api.js";
import { $, count, fill, h, once, percent, showTask } from "/dom.js";
import { numberBox } from "/kinds.js";
import { openPicture } from "/gallery.js";
import { keepPlace } from "/place.js";

const PAGE = 24;
const [list, only, more] = ["#suspects", "#only", "#review .more"].map((s) => $(s));
let model;
let found = { suspects: [], values: {} };
let timer;
let tookOver = false;
const painters = new Map();
let earlier = keepPlace("review", () => ({ only: only.value, unchecked: $("#unchecked").checked, count: list.children.length }));
// The suspects that the filters let through when they were last set.
let wanted = [];

const changes = () => found.suspects.filter((suspect) => ![null, suspect.label].includes(suspect.decision));

function tally() {
  const { length } = found.suspects;
  const decided = found.suspects.filter((suspect) => suspect.decision !== null).length;
  $("#tally").textContent = length
    ? `${decided.toLocaleString("en")} of ${length.toLocaleString("en")} checked in ${model.table}, with ${count(changes().length, "correction")}. They are kept beside the table until you apply them.`
    : `The model agrees with every label in ${model.table}.`;
  for (const button of $("#exports").querySelectorAll("button")) button.disabled = !changes().length;
}

function card(suspect) {
  const { id, picture, name, box, line, attribute, label, suggestion, probability } = suspect;
  const rest = found.values[attribute].filter((value) => value !== label && value !== suggestion);
  const keep = h("button.pill", { onclick: once(() => decide(label)) }, `Keep ${label}`);
  const accept = h("button.pill.lacks", { onclick: once(() => decide(suggestion)) }, `Change to ${suggestion}`);
  const other = h("select.pill", { "aria-label": "Another value", onchange: () => decide(other.value) },
    new Option("Other…", ""), rest.map((value) => new Option(value, value)));
  const typed = [label, suggestion].includes(suspect.decision) ? undefined : suspect.decision;
  const size = numberBox("Another number", typed, (value) => value !== undefined && decide(String(value)));
  const element = h("article.card.suspect", { "aria-label": `${attribute} of ${name}` },
    picture
      ? h("button.tile", { "aria-label": `Explain ${name}`, onclick: () => openPicture(picture, name, box) },
        h("img", { src: pictureUrl(picture, 320, box), alt: "", loading: "lazy" }))
      : h("p.empty.small", {}, "Outside the folder"),
    h("div", {},
      h("h3", {}, `${attribute}: ${label}`),
      h("p.small", {}, probability === null ? "The model no longer doubts this." : `The model gives that ${percent(probability)}.`),
      h("p.muted.small.name", { title: name }, `Line ${line} · ${name}`),
      h("div.chips", {}, keep, accept, found.values[attribute].length ? rest.length && other : size)));

  function paint() {
    const value = suspect.decision;
    keep.ariaPressed = value === label;
    accept.ariaPressed = value === suggestion;
    other.value = rest.includes(value) ? value : "";
    other.classList.toggle("corrected", rest.includes(value));
  }

  // Only a choice that this tab shows as made is taken back, so a second tab cannot undo the first.
  async function decide(value) {
    const next = !value || suspect.decision === value ? null : value;
    try {
      await call("decisions", { decisions: { [id]: next } });
      suspect.decision = next;
      complain();
    } catch (error) {
      complain(error);
    }
    paint();
    tally();
  }

  painters.set(suspect, paint);
  paint();
  return element;
}

function showPage(size = PAGE) {
  const shown = list.children.length;
  list.append(...wanted.slice(shown, shown + size).map(card));
  more.hidden = list.children.length >= wanted.length;
  return list.children[shown];
}

function showFromTop(size) {
  wanted = found.suspects.filter(({ attribute, decision }) =>
    ["", attribute].includes(only.value) && !($("#unchecked").checked && decision !== null));
  fill(list);
  painters.clear();
  showPage(size);
}

function show(next) {
  clearTimeout(timer);
  if (!next) {
    $("#tally").textContent = "Start the app with --labels TABLE to go through the labels that are most likely wrong.";
    return;
  }
  showTask($("#audit"), next.audit, `Checking ${model.table}`);
  $("#exports").hidden = !next.suspects.length;
  const undecided = ({ suspects }) => JSON.stringify(suspects.map((suspect) => ({ ...suspect, decision: null })));
  if (undecided(next) === undecided(found)) {
    found.suspects.forEach((suspect, i) => (suspect.decision = next.suspects[i].decision));
    for (const paint of painters.values()) paint();
  } else {
    found = next;
    if (list.children.length) earlier = { only: only.value, unchecked: $("#unchecked").checked, count: list.children.length };
    fill(only, new Option("All attributes", ""), Object.keys(found.values).sort().map((name) => new Option(name, name)));
    only.value = Object.hasOwn(found.values, earlier.only) ? earlier.only : "";
    $("#unchecked").checked = Boolean(earlier.unchecked);
    showFromTop(Math.max(earlier.count ?? 0, PAGE));
  }
  if (next.audit.state === "done") tally();
  else $("#tally").textContent = "Each label is judged by a model that has not seen it.";
  if (next.audit.state === "running") timer = setTimeout(refresh, 500);
}

/** Version 0.1 kept decisions in the browser. Hand over those that are about this table. */
async function handOver() {
  tookOver = true;
  const held = Object.entries(localStorage).filter(([key]) => key.startsWith("label "));
  if (!held.length) return false;
  const decisions = Object.fromEntries(held.map(([key, value]) => [key.slice("label ".length), value]));
  for (const id of await call("decisions/from-browser", { decisions })) localStorage.removeItem(`label ${id}`);
  return true;
}

export const refresh = latest(async () => {
  const next = model.table && (await call("suspects"));
  return next && next.audit.state === "done" && !tookOver && (await handOver()) ? call("suspects") : next;
}, show);

export function setModel(next) {
  model = next;
}

async function download(form) {
  const href = URL.createObjectURL(await call("corrections", { form }));
  const stem = model.table.replace(/\.[^.]*$/, "");
  h("a", { href, download: `${stem}-${form === "table" ? "corrected" : "changes"}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const filter of [only, $("#unchecked")]) filter.addEventListener("change", () => showFromTop());
$("#apply").addEventListener("click", () => {
  const question = `Write ${count(changes().length, "correction")} into ${model.table}? The old file is kept beside it, with .bak added to its name.`;
  if (confirm(question)) call("corrections/apply", {}).catch(complain).then(refresh);
});
more.addEventListener("click", () => $("button", showPage()).focus());
for (const button of $("#exports").querySelectorAll("[data-form]")) {
  button.addEventListener("click", () =>
    download(button.dataset.form).catch((error) => {
      complain(error);
      refresh();
    }));
}
// The arrow keys go from a button to the same one of the next suspect.
list.addEventListener("keydown", (event) => {
  const way = { ArrowRight: "next", ArrowDown: "next", ArrowLeft: "previous", ArrowUp: "previous" }[event.key];
  const [here, buttons] = [event.target.closest("article"), (of) => [...of.querySelectorAll("button")]];
  const there = event.target.matches("button") && way && here[`${way}ElementSibling`];
  if (!there) return;
  event.preventDefault();
  (buttons(there).at(buttons(here).indexOf(event.target) - buttons(here).length) ?? buttons(there)[0]).focus();
});
