// The folder ranked by a query.
import { call, latest } from "/api.js";
import { $, count, fill, h, roving } from "/dom.js";
import { keyOf, showHits } from "/gallery.js";
import { guessMark } from "/guesses.js";

const [PAGE, PAUSE_MS] = [48, 700];
const OPERATORS = ["and", "or", "not", "(", ")"];
const [query, error, gallery, more] = ["#query", "#query-error", "#search .gallery", "#search .more"].map((s) => $(s));
let model;
let hits = [];
let asked = "";
let timer;

const byOddness = () => $("#oddest").ariaPressed === "true";
const page = (q, offset) =>
  call(`${q ? "search" : byOddness() ? "odd" : "pictures"}?${new URLSearchParams({ q, offset, top: PAGE })}`);

function show(found) {
  hits = found.hits;
  showHits(gallery, hits);
  more.hidden = hits.length >= found.among;
  $("#label-hits").hidden = !(model.labelling && asked);
  $("#oddest").hidden = Boolean(asked) || !model.folder;
  const pictures = count(found.among, "picture");
  $("#found").textContent = !model.folder
    ? "Start the app with --images DIR to search a folder."
    : asked ? `${pictures}, best match first` : `${pictures} in ${model.folder}`;
}

function mark(message) {
  clearTimeout(timer);
  fill(error, message).hidden = !message;
  query.ariaInvalid = Boolean(message);
}

export const refresh = latest(
  async () => ({ q: query.value.trim(), ...(await page(query.value.trim(), 0)) }),
  (found) => {
    asked = found.q;
    mark("");
    show(found);
  },
  // A query is usually wrong while it is being typed, so the message waits for a pause.
  ({ message }) => (timer = setTimeout(mark, PAUSE_MS, message)),
);

const showMore = latest(
  async () => ({ before: hits, ...(await page(asked, hits.length)) }),
  (found) => {
    if (found.before !== hits) return;
    const seen = new Set(hits.map(keyOf));
    show({ ...found, hits: [...hits, ...found.hits.filter((hit) => !seen.has(keyOf(hit)))] });
    gallery.children[seen.size]?.focus({ preventScroll: true });
  },
);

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
    columns.map((column) => h("button.chip", { onclick: () => add(quoted(column)) }, column, guessMark([column]))));
}

$("#label-hits").addEventListener("submit", (event) => {
  event.preventDefault();
  dispatchEvent(new CustomEvent("stay", { detail: { attribute: $("#label-hits select").value, query: asked } }));
});
roving(gallery);
roving($("#words"));
$("#oddest").addEventListener("click", (event) => {
  event.target.ariaPressed = !byOddness();
  refresh();
});
more.addEventListener("click", showMore);
for (const kind of ["input", "submit"]) {
  $("#search [role=search]").addEventListener(kind, (event) => {
    event.preventDefault();
    clearTimeout(timer);
    refresh();
  });
}
