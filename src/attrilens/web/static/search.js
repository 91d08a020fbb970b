// The folder ranked by a query.
import { call, latest } from "/api.js";
import { $, count, fill, go, h, roving } from "/dom.js";
import { rankedThing, showHits } from "/gallery.js";
import { guessMark } from "/guesses.js";
import { keepPlace } from "/place.js";

const [PAGE, MOST_AT_ONCE, PAUSE_MS] = [48, 1000, 700];
const OPERATORS = ["and", "or", "not", "(", ")"];
const [query, error, gallery, more] = ["#query", "#query-error", "#search .gallery", "#search .more"].map((s) => $(s));
let model;
let timer;
// What is shown: the last query that worked, a picture to be like, the order, and how many hits.
const place = { q: "", like: null, odd: false, count: PAGE, ...keepPlace("search", () => place) };
query.value = place.q;

async function load() {
  const { like, odd } = place;
  const q = query.value.trim();
  const [route, wanted] = [q || like ? "search" : odd ? "odd" : "pictures", q === place.q ? place.count : PAGE];
  const facts = { q, like: like?.id ?? "", box: like?.box ?? "" };
  const found = { hits: [], among: Infinity };
  for (let offset = 0; offset < Math.min(wanted, found.among); offset += MOST_AT_ONCE) {
    const top = Math.min(wanted - offset, MOST_AT_ONCE);
    const part = await call(`${route}?${new URLSearchParams({ ...facts, offset, top })}`);
    Object.assign(found, part, { hits: [...found.hits, ...part.hits] });
  }
  return { ...found, q, count: wanted };
}

/** Whether a picture fits follows from its tags and class, which its score alone does not tell. */
function markFit(tile, { fits, status }) {
  if (fits !== null) tile.classList.toggle("unlikely", !fits);
  if (status === "unfamiliar") $("b", tile).textContent = "unfamiliar";
}

function show({ hits, among, fit, q, count: wanted }) {
  Object.assign(place, { q, count: wanted });
  mark("");
  showHits(gallery, hits);
  hits.forEach((hit, index) => markFit(gallery.children[index], hit));
  more.hidden = hits.length >= among;
  $("#label-hits").hidden = !(model.labelling && q);
  $("#oddest").hidden = Boolean(q || place.like) || !model.folder;
  $("#oddest").ariaPressed = place.odd;
  const pictures = count(among, q || place.like || place.odd ? rankedThing(model) : "picture");
  $("#found").textContent = !model.folder
    ? "Start the app with --images DIR to search a folder."
    : q ? `${fit.toLocaleString("en")} of ${pictures} fit, best match first`
      : place.like ? `${pictures}, the most alike first` : `${pictures} in ${model.folder}`;
  dispatchEvent(new CustomEvent("hits", { detail: { gallery, hits, q } }));
}

function mark(message) {
  clearTimeout(timer);
  fill(error, message).hidden = !message;
  query.ariaInvalid = Boolean(message);
  fill($("#unlike"), place.like && `Like ${place.like.name} ✕`).hidden = !place.like;
  if (!message) return;
  showHits(gallery, []);
  more.hidden = $("#label-hits").hidden = true;
  $("#found").textContent = "Nothing to show";
}

// A query is usually wrong while it is being typed, so the message waits for a pause.
export const refresh = latest(load, show, ({ message }) => (timer = setTimeout(mark, PAUSE_MS, message)));

function reorder(change) {
  Object.assign(place, change, { count: PAGE });
  refresh();
}

async function showMore() {
  const next = gallery.children.length;
  place.count = next + PAGE;
  await refresh();
  gallery.children[next]?.focus({ preventScroll: true });
}

const quoted = (name) =>
  /^[\p{L}\p{N}_-]+(=[\p{L}\p{N}_-]+)?$/u.test(name) && !/(^|=)(and|or|not)($|=)/i.test(name)
    ? name
    : `"${name.replaceAll('"', '""')}"`;

function add(word) {
  const text = query.value.trim();
  const expectsName = /(^|\(|(^|[\s(])(and|or|not))$/i.test(text);
  const joint = expectsName || ["and", "or", ")"].includes(word) ? "" : " and";
  query.value = `${text}${joint} ${word}`.trim();
  clearTimeout(timer);
  refresh();
}

export function setModel(next) {
  model = next;
  const columns = model.attributes.flatMap((attribute) => attribute.columns);
  const example = [columns[0], columns.at(-1)].filter(Boolean).map(quoted).join(" and not ");
  query.placeholder = example ? `Try: ${example}` : "This model has no attributes to search by";
  fill($("#words"),
    OPERATORS.map((word) => h("button.chip.operator", { onclick: () => add(word) }, word)),
    [...columns, ...model.classes.map((name) => `class=${name}`)].map((column) => h("button.chip", { onclick: () => add(quoted(column)) }, column, guessMark([column]))));
}

$("#label-hits").addEventListener("submit", (event) => {
  event.preventDefault();
  dispatchEvent(new CustomEvent("stay", { detail: { attribute: $("#label-hits select").value, query: place.q } }));
});
roving(gallery);
roving($("#words"));
$("#oddest").addEventListener("click", () => reorder({ odd: !place.odd }));
$("#unlike").addEventListener("click", () => reorder({ like: null }));
addEventListener("like", ({ detail }) => {
  query.value = "";
  reorder({ like: detail });
  go("search");
  scrollTo(0, 0);
});
more.addEventListener("click", showMore);
for (const kind of ["input", "submit"]) {
  $("#search [role=search]").addEventListener(kind, (event) => {
    event.preventDefault();
    clearTimeout(timer);
    refresh();
  });
}
