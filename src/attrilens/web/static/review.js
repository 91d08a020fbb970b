// The fourth view: labels that the model doubts, to keep or to correct.
import { call, complain, latest, pictureUrl } from "/api.js";
import { $, count, fill, h, percent, showTask } from "/dom.js";
import { openPicture } from "/gallery.js";

const PAGE = 24;
const [list, only, more] = ["#suspects", "#only", "#review .more"].map((s) => $(s));
let model;
let found = { suspects: [], values: {} };
let timer;

// The browser keeps the decisions, by suspect id, so that a reload or a restart loses none.
const decision = (suspect) => localStorage.getItem(`label ${suspect.id}`);
const changes = () => found.suspects.filter((suspect) => ![null, suspect.label].includes(decision(suspect)));
const wanted = () => found.suspects.filter((suspect) => !only.value || suspect.attribute === only.value);

function tally() {
  const { length } = found.suspects;
  const decided = found.suspects.filter((suspect) => decision(suspect) !== null).length;
  $("#tally").textContent = length
    ? `${decided.toLocaleString("en")} of ${length.toLocaleString("en")} checked in ${model.table}, with ${count(changes().length, "correction")}. The file itself is never changed.`
    : `The model agrees with every label in ${model.table}.`;
  for (const button of $("#exports").querySelectorAll("button")) button.disabled = !changes().length;
}

function card(suspect) {
  const { id, picture, name, box, line, attribute, label, suggestion, probability } = suspect;
  const rest = found.values[attribute].filter((value) => value !== label && value !== suggestion);
  const keep = h("button.pill", { onclick: () => decide(label) }, `Keep ${label}`);
  const accept = h("button.pill.lacks", { onclick: () => decide(suggestion) }, `Change to ${suggestion}`);
  const other = h("select.pill", { "aria-label": "Another value", onchange: () => decide(other.value) },
    new Option("Other…", ""), rest.map((value) => new Option(value, value)));
  const element = h("article.card.suspect", { "aria-label": `${attribute} of ${name}` },
    picture
      ? h("button.tile", { "aria-label": `Explain ${name}`, onclick: () => openPicture(picture, name, box) },
        h("img", { src: pictureUrl(picture, 320, box), alt: "", loading: "lazy" }))
      : h("p.empty.small", {}, "Outside the folder"),
    h("div", {},
      h("h3", {}, `${attribute}: ${label}`),
      h("p.small", {}, `The model gives that ${percent(probability)}.`),
      h("p.muted.small.name", { title: name }, `Line ${line} · ${name}`),
      h("div.chips", {}, keep, accept, rest.length && other)));

  function paint() {
    const value = decision(suspect);
    keep.ariaPressed = value === label;
    accept.ariaPressed = value === suggestion;
    other.value = rest.includes(value) ? value : "";
    other.classList.toggle("corrected", rest.includes(value));
  }

  function decide(value) {
    if (!value || decision(suspect) === value) localStorage.removeItem(`label ${id}`);
    else localStorage.setItem(`label ${id}`, value);
    paint();
    tally();
  }

  paint();
  return element;
}

function showPage() {
  const shown = list.children.length;
  list.append(...wanted().slice(shown, shown + PAGE).map(card));
  more.hidden = list.children.length >= wanted().length;
  return list.children[shown];
}

function showFromTop() {
  fill(list);
  showPage();
}

function show(next) {
  clearTimeout(timer);
  if (!next) {
    $("#tally").textContent = "Start the app with --labels TABLE to go through the labels that are most likely wrong.";
    return;
  }
  showTask($("#audit"), next.audit, `Checking ${model.table}`);
  $("#exports").hidden = !next.suspects.length;
  if (JSON.stringify(next.suspects) !== JSON.stringify(found.suspects)) {
    found = next;
    fill(only, new Option("All attributes", ""), Object.keys(found.values).sort().map((name) => new Option(name, name)));
    showFromTop();
  }
  if (next.audit.state === "done") tally();
  else $("#tally").textContent = "Each label is judged by a model that has not seen it.";
  if (next.audit.state === "running") timer = setTimeout(refresh, 500);
}

export const refresh = latest(async () => model.table && call("suspects"), show);

export function setModel(next) {
  model = next;
}

async function download(form) {
  const corrections = Object.fromEntries(changes().map((suspect) => [suspect.id, decision(suspect)]));
  const href = URL.createObjectURL(await call("corrections", { corrections, form }));
  const stem = model.table.replace(/\.[^.]*$/, "");
  h("a", { href, download: `${stem}-${form === "table" ? "corrected" : "changes"}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

only.addEventListener("change", showFromTop);
more.addEventListener("click", () => $("button", showPage()).focus());
for (const button of $("#exports").querySelectorAll("button")) {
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
