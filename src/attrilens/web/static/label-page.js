// One page of pictures, and the answers that the user is giving on it.
// An answer is true or false, a number, a value, or a list of tags; null is "cannot tell", undefined none yet.
import { call, pictureUrl } from "/api.js";
import { $, count, fill, h, roving } from "/dom.js";
import { numberBox } from "/kinds.js";
import * as picker from "/label-picker.js";

const [SMALLEST_TILE, LARGEST_TILE, GAP, CAPTION] = [136, 320, 8, 26];
// A second Enter this soon after the first was not meant for the new page.
const GLANCE_MS = 400;
// With more values than digits, each picture offers its next likeliest ones, and a list to type in.
const [MANY, OTHERS, OTHERS_ROW] = [10, 3, 25];
const [tiles, palette] = [$("#tiles"), $("#palette")];
let draft, hooks, brush, shownAt;
let [at, typed] = [0, ""];
const seen = new Set();
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => seen.add(entry.target)),
  { threshold: 0.5, rootMargin: "0px 0px -56px 0px" },
);

export const choicesOf = ({ kind, values }) => (kind === "flag" ? [true, false] : values);
export const textOf = (value) =>
  Array.isArray(value) ? value.join(", ") || "none" : (new Map([[true, "yes"], [false, "no"], [null, "cannot tell"]]).get(value) ?? value ?? "");
export const holds = (value, choice) => (Array.isArray(value) ? value.includes(choice) : value === choice);

/** The answer after `choice` is picked: a tag is added or taken away, and anything else is set. */
export function picked(kind, value, choice) {
  if (kind !== "tags" || choice === null) return choice;
  return holds(value, choice) ? value.filter((tag) => tag !== choice) : [...(value ?? []), choice];
}

const blankOf = (kind) => ({ flag: false, tags: [] })[kind];
const hasMany = ({ values }) => values.length >= MANY;
const keyAt = (place) => draft.page.pictures[place].key;
const valueAt = (place) => (Object.hasOwn(draft.values, keyAt(place)) ? draft.values[keyAt(place)] : undefined);
const codeOf = (place) => String(place + 1).padStart(String(choicesOf(draft.page).length).length, "0");

/** A page with the answers that it starts from. Pictures with one guess come together. */
export function draftOf(page) {
  const rank = ({ guess }) => choicesOf(page).findIndex((choice) => holds(guess, choice)) >>> 0;
  page.pictures.sort((a, b) => rank(a) - rank(b));
  const values = page.pictures.map(({ key, guess }) => [key, page.undone ? guess : (guess ?? blankOf(page.kind))]);
  return { page, touched: false, values: Object.fromEntries(values) };
}

function instruction({ page }) {
  const how = { flag: "Tap each picture where it is so.", number: "Type each picture's number. Enter goes on to the next.", tags: "Choose a value, and tap each picture that has it." }[page.kind]
    ?? "Choose a value and tap its pictures, or type the numbers.";
  const finding = hasMany(page) ? " Press / to find a value by its first letters." : "";
  if (page.undone) return "These answers were taken back. Correct them and save the page again, or redo it as it was.";
  if (page.random) return `${how}${finding} These were drawn at random to measure the model, so it shows no guess.`;
  return page.pictures.some(({ guess }) => guess !== null)
    ? `The model's guesses are marked. Fix the wrong ones.${finding}`
    : `${how}${finding} The model is still looking for examples.`;
}

const likeliestAt = (place) => (draft.page.pictures[place].likeliest ?? []).filter((value) => draft.page.values.includes(value));

/** Open the list of values for a picture. While the next has no answer either, it goes on to that. */
function find(place) {
  const { kind, values, pictures } = draft.page;
  const { id, name, box } = pictures[place];
  // After the likeliest come those that are in use on this page.
  const used = Object.values(draft.values).flat().filter((value) => values.includes(value));
  const choose = (value) => {
    give([place], (old) => picked(kind, old, value));
    const next = kind === "tags" ? place : Math.min(place + 1, pictures.length - 1);
    if (valueAt(next) === undefined) return find(next);
    at = next;
    picker.close();
  };
  at = place;
  picker.open({
    name,
    source: pictureUrl(id, 384, box),
    values: [...new Set([...likeliestAt(place), ...used, ...values])],
    holds: (value) => holds(valueAt(place), value),
    choose,
    closed: () => draft && focus(),
  });
}

/** One tap gives a value that was nearly the guess. The keyboard has them at the top of the list. */
function others(place) {
  const chip = (text, title, onclick) => h("span", { title, onclick }, text);
  const values = likeliestAt(place).filter((value) => !holds(draft.page.pictures[place].guess, value)).slice(0, OTHERS);
  const toggle = (value) => (old) => (old === value ? draft.page.pictures[place].guess : picked(draft.page.kind, old, value));
  return h("div.others", { "aria-hidden": true },
    values.map((value) => chip(value, value, () => give([place], toggle(value)))),
    chip(values.length ? "Other…" : "Choose…", "Find a value", () => find(place)));
}

function tile({ id, name, box }, place) {
  const corner = (text, title, onclick) => h("span.corner", { title, "aria-hidden": true, onclick }, text);
  return h("div.answer", {},
    h("button", { title: name, onclick: (event) => tap(place, event.shiftKey), onfocus: () => (typed = "") },
      h("img", { src: pictureUrl(id, 384, box), alt: "", draggable: false }), h("span.name")),
    draft.page.kind === "number" && numberBox(name, valueAt(place), (value) => give([place], () => value), "oninput"),
    hasMany(draft.page) && others(place),
    corner("?", "Cannot tell", () => give([place], (value) => (value === null ? blankOf(draft.page.kind) : null))),
    corner("⤢", "Zoom", () => hooks.zoom(place)));
}

export function paint() {
  const { page } = draft;
  page.pictures.forEach(({ name, guess }, place) => {
    const [element, value] = [tiles.children[place], valueAt(place)];
    const tone = choicesOf(page).findIndex((choice) => holds(value, choice));
    element.dataset.state = value === null ? "unsure" : tone < 0 || value === false ? "plain" : "marked";
    element.style.setProperty("--tone-number", tone);
    element.classList.toggle("fixed", guess !== null && textOf(guess) !== textOf(value));
    $(".name", element).textContent = textOf(value);
    const box = $("input", element);
    if (box && box !== document.activeElement) box.value = value ?? "";
    if (box) box.placeholder = value === null ? textOf(value) : "";
    $("button", element).ariaLabel = `${name}: ${String(textOf(value)) || "no answer yet"}`;
  });
  for (const [place, choice] of [...choicesOf(page), null].entries()) palette.children[place].ariaPressed = choice === brush;
  const open = page.pictures.filter((_, place) => valueAt(place) === undefined).length;
  palette.hidden = page.kind === "number";
  palette.lastChild.hidden = !open && blankOf(page.kind) === undefined;
  const yes = page.kind === "flag" && Object.values(draft.values).filter(Boolean).length;
  const fixed = tiles.querySelectorAll(".fixed").length;
  $("#page-tally").textContent = [yes !== false && `${yes} yes`, open && `${open} to answer`, fixed && `${fixed} changed`].filter(Boolean).join(" · ");
}

export function give(places, change) {
  for (const place of places) draft.values = { ...draft.values, [keyAt(place)]: change(valueAt(place)) };
  draft.touched = true;
  hooks.changed();
  paint();
}

function tap(place, range) {
  const { kind } = draft.page;
  if (kind === "number") return focus(place);
  const again = valueAt(place) === brush && (kind === "flag" || brush === null);
  const value = again ? (brush === null ? blankOf(kind) : !brush) : picked(kind, valueAt(place), brush);
  const between = draft.page.pictures.map((_, other) => other).filter((other) => (other - at) * (other - place) <= 0);
  if (range) give(between, (old) => (holds(old, brush) ? old : picked(kind, old, brush)));
  else give([place], () => value);
  focus(place);
}

/** Give the chosen answer to the pictures without one; on a yes/no page, to all. */
function giveRest() {
  const { kind, pictures } = draft.page;
  const open = (place) => (blankOf(kind) === undefined ? valueAt(place) === undefined : valueAt(place) !== null && !holds(valueAt(place), brush));
  give([...pictures.keys()].filter(open), (old) => picked(kind, old, brush));
}

export function focus(place = at, options = {}) {
  at = Math.min(place, draft.page.pictures.length - 1);
  const box = $("input", tiles.children[at]);
  (box ?? $("button", tiles.children[at])).focus(options);
  box?.select();
}

/** On a page of numbers, go from one box to the next. False after the last. */
export function nextBox(box) {
  const place = [...tiles.children].indexOf(box.parentElement) + 1;
  if (place < tiles.children.length) focus(place);
  return place < tiles.children.length;
}

/** The choice that a key stands for, once all the digits of its number are typed. */
export function choiceOf(key) {
  if (key === "?") return null;
  if (!/^\d$/.test(key)) return undefined;
  typed += key;
  if (typed.length < codeOf(0).length) return undefined;
  const number = Number(typed);
  typed = "";
  return draft.page.kind === "flag" && !number ? false : choicesOf(draft.page)[number - 1];
}

/** Act on a key, and say whether it was one of the page's. */
export function press(key) {
  if (!draft || draft.page.kind === "number") return false;
  const { kind } = draft.page;
  const focused = [...tiles.children].indexOf(document.activeElement.parentElement);
  at = focused < 0 ? at : focused;
  const choice = choiceOf(key);
  if (choice !== undefined) {
    brush = kind === "flag" || choice === null ? brush : choice;
    give([at], (old) => picked(kind, old, choice));
    focus(at + (kind !== "tags" || choice === null));
  } else if (key.toLowerCase() === "a") giveRest();
  else if (key === "/" && draft.page.values.length) find(at);
  else if (key.toLowerCase() === "z") hooks.zoom(at);
  else if (key.startsWith("Arrow") && document.activeElement.matches("body, h2")) focus(at);
  else return false;
  return true;
}

/** Whether the page can be saved. If not, go to the picture that has no answer or was never seen. */
export function isReady() {
  if (performance.now() - shownAt < GLANCE_MS) return false;
  const open = draft.page.pictures.findIndex((_, place) => valueAt(place) === undefined);
  if (open >= 0) {
    focus(open);
    throw new Error('This picture has no answer yet. Give it one, or "cannot tell".');
  }
  const unseen = [...tiles.children].findIndex((element) => !seen.has(element) || !$("img", element).complete);
  if (unseen < 0) return true;
  tiles.children[unseen].scrollIntoView({ block: "start" });
  focus(unseen, { preventScroll: true });
  return false;
}

/** Make the tiles as large as they can be with all of them in sight. */
function layOut() {
  const [width, number] = [tiles.clientWidth + GAP, tiles.children.length];
  const height = innerHeight - tiles.getBoundingClientRect().top - scrollY - $("#page-bar").offsetHeight - GAP;
  const most = Math.max(Math.floor(width / (SMALLEST_TILE + GAP)), 1);
  let columns = Math.min(Math.ceil(width / (LARGEST_TILE + GAP)), most);
  const caption = CAPTION + OTHERS_ROW * Math.ceil(($(".others", tiles)?.children.length ?? 0) / 2);
  while (columns < most && Math.ceil(number / columns) * (width / columns + caption) > height) columns += 1;
  tiles.style.setProperty("--columns", columns);
}

export const isShowing = (other) => other === draft;

export function show(next, callbacks) {
  const [same, { page }] = [next === draft, next];
  const typing = document.activeElement.matches("input:not(.number), select") || $("dialog[open]");
  say(page.attribute, instruction(next));
  [draft, hooks, shownAt] = [next, callbacks, performance.now()];
  if (!same) [brush, at] = [choicesOf(page)[0], 0];
  const choose = (choice) => () => {
    brush = choice;
    paint();
  };
  const pill = (choice, key) => h("button.pill", { onclick: choose(choice) }, h("kbd", {}, key), textOf(choice));
  const pills = choicesOf(page).map((choice, place) => pill(choice, codeOf(place)));
  if (page.kind !== "flag") pills.forEach((element, place) => element.style.setProperty("--tone-number", place));
  fill(palette, pills, pill(null, "?"), h("button.quiet", { onclick: giveRest }, blankOf(page.kind) === undefined ? "Give it to the rest" : "Give it to all"));
  fill(tiles, page.pictures.map(tile));
  tiles.dataset.kind = page.kind;
  palette.classList.toggle("many", hasMany(page));
  for (const element of tiles.children) watcher.observe(element);
  $("#next").disabled = false;
  paint();
  layOut();
  if (typing) return;
  scrollTo(0, 0);
  focus(at, { preventScroll: true });
}

/** Show words in place of a page. */
export function say(title, text) {
  draft = undefined;
  picker.close();
  watcher.disconnect();
  seen.clear();
  for (const element of [tiles, palette, $("#page-tally")]) fill(element);
  fill($("#question"), title);
  fill($("#instruction"), text);
  $("#next").disabled = true;
}

/** Before there is an attribute, show some of the pictures, to think of names by. */
export async function invite(model) {
  const { hits, among } = await call("pictures?top=24");
  const ids = String(hits.map(({ id }) => id));
  if (draft) return;
  if (tiles.dataset.kind !== ids || !tiles.children.length) {
    say("What should the model learn?", "");
    fill(tiles, hits.map(({ id, box }) => h("div.answer", {}, h("img", { src: pictureUrl(id, 384, box), alt: "" }))));
    tiles.dataset.kind = ids;
    layOut();
  }
  fill($("#instruction"), `Add the attributes or classes that you can see in pictures like these. So far there are ${count(among, "picture")} from ${model.folder}.`);
}

roving(tiles);
roving(palette);
addEventListener("resize", layOut);
