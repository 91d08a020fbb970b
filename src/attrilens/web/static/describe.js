// The second view: a class described by ticks, with what it would match.
import { listAdded } from "/added.js";
import { isChoice, numberBox } from "/kinds.js";
import { call, complain, latest, pictureUrl } from "/api.js";
import { $, count, fill, filteredList, h, roving } from "/dom.js";
import { keyOf, openPicture, rankedThing, showHits } from "/gallery.js";
import { guessMark } from "/guesses.js";
import { keepPlace } from "/place.js";
import * as teacher from "/teacher.js";

const [PAUSE_MS, PAGE, MOST] = [400, 24, 1000];
const [name, words, gallery] = [$("#class-name"), $("#class-words"), $("#matches > .gallery")];
const earlier = keepPlace("describe", () => ({ name: name.value, said: [...said], chosen: [...chosen] }));
const [said, chosen, struck] = [new Map(earlier.said), new Map(earlier.chosen), new Set()];
name.value = earlier.name ?? "";
let top = PAGE;
let saving = false;
let model;
let timer;

function description() {
  const columns = (truth) => [...said.keys()].filter((column) => said.get(column) === truth);
  const examples = { words: words.value, without: [...struck], chosen: [...chosen.values()].map(({ id, box }) => ({ id, box })) };
  return { name: name.value, has: columns(true), lacks: columns(false), ...examples };
}

const isBegun = () => said.size + chosen.size > 0 || replaces() || words.value.trim() !== "";
const fold = (text) => text.trim().replace(/\s+/g, " ").toLowerCase();
const replaces = () => model.added.some((known) => fold(known) === fold(name.value));

function standing({ wins, among, takes_from: sources }) {
  const all = count(among, rankedThing(model));
  if (!model.folder) return "Start the app with --images DIR to see what a description matches.";
  const most = Object.entries(sources).sort((a, b) => b[1] - a[1]).slice(0, 4);
  const from = most.map(([known, number]) => `${number.toLocaleString("en")} from ${known}`).join(", ");
  if (!wins) return `It would win none of ${all}. These come nearest.`;
  return `It would win ${wins.toLocaleString("en")} of ${all}${from && `, taking ${from}`}.`;
}

function show(text, hits, notes) {
  $("#standing").textContent = text;
  fill($("#draft-notes"), notes.map((note) => h("p", {}, note))).hidden = !notes.length;
  showHits(gallery, hits, (...picture) => ($("#choosing").checked ? toggleExample : openPicture)(...picture));
  $("#matches .more").hidden = hits.length < top || top >= MOST;
}

function toggleExample(id, file, box) {
  if (!chosen.delete(keyOf({ id, box }))) chosen.set(keyOf({ id, box }), { id, name: file, box, score: null });
  edited();
}

/** The draft has changed, so what was said of the last one no longer holds. */
function edited() {
  $("#saved").textContent = "";
  complain();
  top = PAGE;
  changed();
}

function showExamples(examples) {
  $("#examples").hidden = !examples.length;
  fill($("#examples .gallery"), examples.map(({ id, name: file, box, place }) => {
    function onclick() {
      if (!struck.delete(place)) struck.add(place);
      tile.ariaPressed = struck.has(place);
      edited();
    }
    const tile = h("button.tile", { "aria-label": `Strike out ${file}`, "aria-pressed": struck.has(place), "data-place": place, onclick },
      h("img", { src: pictureUrl(id, 256, box), alt: "" }));
    return tile;
  }));
}

export const refresh = latest(
  // A name that is half typed may be a trained class's, which would be refused.
  async () => isBegun() && call("classes/preview", { ...description(), top, name: replaces() ? name.value : "" }),
  (preview) => {
    const examples = preview ? preview.examples : [];
    const places = [...$("#examples .gallery").children].map((tile) => tile.dataset.place);
    if (String(places) !== String(examples.map(({ place }) => place))) showExamples(examples);
    if (!preview) show("Tick what the class has and lacks. What you leave open counts as unknown.", [], []);
    else show(standing(preview), preview.hits, preview.notes.filter((note) => !note.endsWith("was replaced.")));
  },
  (error) => show("", [], [error.message]),
);

const sizeSaid = (number) => [...said.keys()].find((term) => term.startsWith(`${number}=`));

function changed() {
  for (const box of $("#draft .list").querySelectorAll("[data-number]")) box.value = sizeSaid(box.dataset.number)?.split("=").at(-1) ?? "";
  for (const button of $("#draft .list").querySelectorAll("button")) {
    button.ariaPressed = String(said.get(button.dataset.column)) === button.dataset.truth;
  }
  $("#chosen").hidden = !chosen.size;
  showHits($("#chosen .gallery"), [...chosen.values()], toggleExample);
  $("#save").textContent = replaces() ? "Replace in model" : "Save to model";
  $("#save").disabled = $("#clear").disabled = !isBegun();
  if (!$("#describe").hidden) refresh();
}

function tick(column, truth, text) {
  function onclick() {
    if (said.get(column) === truth) said.delete(column);
    else said.set(column, truth);
    edited();
  }
  const label = `${truth ? "has" : "lacks"} ${column}`;
  return h(truth ? "button.pill" : "button.pill.lacks",
    { "aria-label": label, "data-column": column, "data-truth": truth, onclick }, text);
}

function rows({ name: attribute, kind, values, columns }) {
  if (kind === "number") {
    const box = numberBox(`${attribute} is about`, undefined, (value) => {
      said.delete(sizeSaid(attribute));
      if (value !== undefined) said.set(`${attribute}=${value}`, true);
      edited();
    });
    box.dataset.number = attribute;
    return h("div.either", { "data-name": attribute }, h("span.name", {}, `${attribute}, about`), box);
  }
  if (isChoice(kind)) {
    return h("div.values", { "data-name": columns.join(" ") },
      h("span.name", {}, attribute, guessMark(columns)), h("div.chips", {}, columns.map((column, i) => tick(column, true, values[i]))));
  }
  return columns.map((column) =>
    h("div.either", { "data-name": column },
      h("span.name", {}, column, guessMark([column])), tick(column, true, "Has"), tick(column, false, "Lacks")));
}

export function setModel(next) {
  model = next;
  if (!replaces()) $("#saved").textContent = "";
  const columns = new Set(model.attributes.flatMap((attribute) => attribute.columns));
  for (const { name, kind } of model.attributes) if (kind === "number") columns.add(sizeSaid(name));
  for (const column of said.keys()) if (!columns.has(column)) said.delete(column);
  filteredList($("#draft"), model.attributes.flatMap(rows));
  const options = model.classes.map((known) => new Option(known));
  fill($("#template"), new Option("Start from a class…", ""), options).hidden = !options.length;
  listAdded(model, (known) => {
    name.value = known;
    startFrom(known).catch(complain);
  });
  changed();
}

async function startFrom(known) {
  const { has, lacks } = await call(`classes/description?${new URLSearchParams({ name: known })}`);
  const values = new Set(model.attributes.flatMap(({ kind, columns }) => (isChoice(kind) ? columns : [])));
  said.clear();
  if (model.added.includes(known) && !name.value) name.value = known;
  for (const column of has) said.set(column, true);
  for (const column of lacks) if (!values.has(column)) said.set(column, false);
  edited();
}

async function save() {
  // A second press comes while the first is out, or before the draft has changed again.
  if (saving || $("#saved").textContent) return;
  saving = true;
  const saved = await call("classes", { ...description(), replace: replaces() }).finally(() => (saving = false));
  complain();
  chosen.clear();
  $("#saved").textContent = `Saved ${saved.name} to ${model.name}.`;
  dispatchEvent(new Event("saved"));
}

roving(gallery);
roving($("#examples .gallery"));
name.addEventListener("input", edited);
$("#matches .more").addEventListener("click", () => {
  top = Math.min(top + 2 * PAGE, MOST);
  refresh();
});
words.addEventListener("input", () => {
  struck.clear();
  showExamples([]);
  clearTimeout(timer);
  timer = setTimeout(edited, PAUSE_MS);
});
addEventListener("teacher", () => (words.hidden = !teacher.ready));
$("#template").addEventListener("change", (event) => event.target.value && startFrom(event.target.value).catch(complain));
$("#clear").addEventListener("click", () => {
  said.clear();
  struck.clear();
  chosen.clear();
  name.value = words.value = $("#template").value = "";
  name.focus();
  edited();
});
$("#save-form").addEventListener("submit", (event) => {
  event.preventDefault();
  save().catch(complain);
});
