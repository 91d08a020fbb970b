// The answers for one attribute as a grid, in which they are changed in place, many at once.
import { call, latest, pictureUrl } from "/api.js";
import { $, count, fill, h, once, openDialog, roving } from "/dom.js";
import { numberBox } from "/kinds.js";
import { choicesOf, holds, picked, textOf } from "/label-page.js";
import * as team from "/team.js";

const [MOST_SHOWN, MOST_PILLS, ANY] = [5000, 12, "any"];
const ORDERS = { doubt: "Most doubted first", newest: "Newest first", oldest: "Oldest first" };
const BY = { person: "People's", model: "The model's", any: "People's and the model's", disputed: "Disagreements" };
let hooks;
let report;
// The list that is shown, its answers that are selected, and the changes that can be undone.
let list = { answers: [], more: 0 };
let [selected, anchor, changes, busy] = [new Set(), 0, [], false];

const menu = (label) => h("select", { "aria-label": label, onchange: () => filtersChanged() });
const menus = { attribute: menu("Attribute"), value: menu("Value"), by: menu("Whose answers"), order: menu("Order") };
const [grid, tally, setter] = [h("div.grid", { role: "group", "aria-label": "Answers" }), h("p.small.muted", { role: "status" }), h("div.chips", { role: "group", "aria-label": "Give the selected pictures" })];
const more = h("button.button", { onclick: () => exclusively(showMore) });
const selectAll = h("button.button", { onclick: () => select(selected.size ? [] : list.answers) });
const undoButton = h("button.button", { onclick: once(() => exclusively(undo)) }, "Undo");
const dialog = h("dialog", { id: "answers", "aria-labelledby": "answers-title" },
  h("div.heading", {}, h("h2", { id: "answers-title" }, "Answers"), h("button.button.close", {}, "Close")),
  h("div.filters", {}, Object.values(menus)),
  h("p.dialog-problem.notice", { role: "alert", hidden: "" }),
  h("div.scroller", {}, grid, more),
  h("div.foot", {}, setter, h("div.actions", {}, selectAll, undoButton, tally)));
const large = h("dialog", { id: "answer-large", "aria-label": "The picture, large", onclick: () => large.close() }, h("img", { alt: "" }), h("button.button", {}, "Close"));
$("#label").append(dialog, large);

export const connect = (callbacks) => (hooks = callbacks);
const attributeNamed = (name) => hooks.attributes().find((attribute) => attribute.name === name);
const same = (a, b) => JSON.stringify([a].flat().sort()) === JSON.stringify([b].flat().sort());

/** Give a menu its options as [value, text], and keep its choice if that is among them. */
function offer(select, options, wanted = select.value) {
  fill(select, options.map(([value, text]) => new Option(text, value, false, value === wanted)));
}

function fillMenus({ attribute, by } = {}) {
  const named = ({ name }) => [name, team.disputedIn(name) ? `${name} (${team.disputedIn(name)} disputed)` : name];
  offer(menus.attribute, hooks.attributes().map(named), attribute);
  const values = [...choicesOf(attributeNamed(menus.attribute.value)), null];
  offer(menus.value, [[ANY, "Any value"], ...values.map((value) => [JSON.stringify(value), textOf(value)])], by ? ANY : undefined);
  const people = team.names().length ? [...team.names(), ""].map((name) => [`name ${name}`, name ? `By ${name}` : "Without a name"]) : [];
  offer(menus.by, [...Object.entries(BY), ...people], by);
  offer(menus.order, Object.entries(ORDERS));
}

function fetchList(without) {
  const [attribute, value, by, order] = Object.values(menus).map((select) => select.value);
  const whose = by.startsWith("name ") ? { labeller: by.slice(5) } : by === "disputed" ? { disputed: true } : { source: by };
  return call("label/list", { attribute, order, without, ...whose, ...(value !== ANY && { value: JSON.parse(value) }) });
}

const reload = latest(
  () => fetchList([]),
  (next) => {
    [list, selected, anchor] = [next, new Set(), 0];
    report();
    fill(grid, list.answers.map(tile)).parentElement.scrollTop = 0;
    grid.ariaBusy = null;
    showSetter();
    paint();
  },
  (error) => report(error),
);

function filtersChanged(wanted) {
  fillMenus(wanted);
  grid.ariaBusy = true;
  select([]);
  reload();
}

async function showMore() {
  const shown = list;
  const next = await fetchList(shown.answers.map(({ key }) => key));
  if (shown !== list) return;
  const first = list.answers.length;
  Object.assign(list, { answers: [...list.answers, ...next.answers], more: next.more });
  grid.append(...next.answers.map(tile));
  if (next.answers.length) $("button", grid.children[first]).focus({ preventScroll: true });
}

function enlarge({ id, box }) {
  $("img", large).src = pictureUrl(id, 1600, box);
  large.showModal();
}

function tile(answer) {
  const { id, box, name } = answer;
  const onkeydown = (event) => event.key === "z" && !event.ctrlKey && !event.metaKey && enlarge(answer);
  return h("div.answer", { onkeydown },
    h("button", { title: name, onclick: (event) => tap(answer, event.shiftKey) },
      h("img", { src: pictureUrl(id, 256, box), alt: "", loading: "lazy", draggable: false }), h("span.name")),
    h("span.corner", { title: "Zoom", "aria-hidden": true, onclick: () => enlarge(answer) }, "⤢"),
    h("p.small.muted.name.by"), h("p.small.doubt"),
    h("div.votes", {}, answer.votes.map(({ labeller, value }) =>
      h("button.pill", { title: `Settle it as ${labeller || "this one"} said`, onclick: once(() => give([answer], () => value)) },
        h("b", {}, textOf(value)), h("span.name", {}, labeller)))));
}

function paintTile(element, answer) {
  const { name, value, guess, doubt, source, labeller, time, changed } = answer;
  const day = new Date(1000 * time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
  const [button, disputed] = [$("button", element), answer.votes.length > 0 && !changed];
  const by = source === "model" ? "Model-labelled" : `${labeller || "A person"}, ${day}`;
  const doubted = !changed && doubt > 0.5 && guess !== null && !same(guess, value) ? `Model: ${textOf(guess)}` : "";
  button.ariaPressed = selected.has(answer);
  button.ariaLabel = [`${name}: ${textOf(value)}`, by, doubted].filter(Boolean).join(". ");
  element.dataset.state = selected.has(answer) ? "marked" : "plain";
  element.dataset.source = source;
  element.classList.toggle("fixed", Boolean(changed));
  $(".name", button).textContent = textOf(value);
  fill($(".by", element), by).hidden = disputed;
  fill($(".doubt", element), doubted).hidden = disputed || !doubted;
  $(".votes", element).hidden = !disputed;
}

function paint() {
  list.answers.forEach((answer, place) => paintTile(grid.children[place], answer));
  const total = list.answers.length + list.more;
  const hint = menus.by.value === "disputed" ? "tap the vote that is right" : "tap those to change";
  tally.textContent = selected.size ? `${selected.size} selected` : total ? `${count(total, "answer")} · ${hint}` : "There is no such answer.";
  fill(more, `Show more (${list.more.toLocaleString("en")})`).hidden = !list.more || list.answers.length >= MOST_SHOWN - 100;
  fill(selectAll, selected.size ? "Select none" : "Select all").disabled = !list.answers.length;
  dialog.classList.toggle("selecting", selected.size > 0);
  undoButton.disabled = !changes.length;
  for (const control of setter.querySelectorAll("button, select, input")) control.disabled = !selected.size;
}

function select(answers) {
  selected = new Set(answers);
  paint();
}

function tap(answer, range) {
  const place = list.answers.indexOf(answer);
  const between = list.answers.slice(Math.min(anchor, place), Math.max(anchor, place) + 1);
  select(range ? [...selected, ...between] : selected.symmetricDifference(new Set([answer])));
  anchor = place;
}

/** The controls that give the selected pictures a value. A tag that all have is taken away. */
function showSetter() {
  const { kind } = list;
  const choose = (choice) => {
    const answers = [...selected];
    const allHave = answers.every(({ value }) => holds(value, choice));
    const tagsOf = (value) => (Array.isArray(value) ? value : []);
    const retagged = (value) => (holds(value, choice) === allHave ? picked(kind, tagsOf(value), choice) : value);
    give(answers, (value) => (kind === "tags" && choice !== null ? retagged(value) : choice));
  };
  const pill = (choice) => h("button.pill", { onclick: () => choose(choice) }, textOf(choice));
  const choices = choicesOf(list);
  const long = h("select", { "aria-label": "A value" }, choices.map((choice) => new Option(choice, choice)));
  const box = numberBox("A number", undefined, () => {});
  const onsubmit = (event) => {
    event.preventDefault();
    choose(kind === "number" ? box.valueAsNumber : long.value);
  };
  box.required = true;
  const form = h("form.actions", { onsubmit }, kind === "number" ? box : long, h("input.button", { type: "submit", value: kind === "tags" ? "Add or take away" : "Give" }));
  fill(setter,
    kind === "number" || choices.length > MOST_PILLS ? form : choices.map(pill), pill(null),
    h("button.quiet", { title: "Accept the model's answer, or settle on the one that leads", onclick: () => give([...selected], (value) => value) }, "Right as shown"));
}

/** Run one action at a time, so that a second press cannot act twice. */
async function exclusively(action) {
  if (busy || grid.ariaBusy) return;
  busy = true;
  await action().then(() => report(), report);
  busy = false;
  paint();
}

/** Change some answers. They stay in their places, even if they no longer fit the filters. */
const give = (answers, change) => exclusively(async () => {
  const { attribute, revision } = list;
  const values = new Map(answers.map((answer) => [answer.key, change(answer.value)]));
  const { id, notes } = await call("label/correct", { attribute, revision, values: Object.fromEntries(values), ...team.who() }).catch((error) => {
    reload().then(() => report(error));
    throw error;
  });
  const altered = answers.filter(({ key, value, source, votes, changed }) => !same(value, values.get(key)) || source === "model" || (votes.length && !changed));
  if (id) changes.push({ id, list, before: altered.map((answer) => [answer, { changed: false, ...answer }]) });
  const now = { source: "person", labeller: team.who().labeller, time: Date.now() / 1000, changed: true };
  for (const answer of altered) Object.assign(answer, now, { value: values.get(answer.key) });
  selected = new Set();
  const last = grid.children[list.answers.indexOf(answers.at(-1))];
  if (last) $("button", last).focus({ preventScroll: true });
  hooks.changed(notes);
});

async function undo() {
  const change = changes.at(-1);
  const { page, notes } = await call("label/undo", { id: change.id, ...team.who() });
  changes.pop();
  hooks.changed(notes);
  if (!page) throw new Error("Those answers have been changed again since, so they stay.");
  if (change.list !== list || page.pictures.length !== change.before.length) return reload();
  for (const [answer, before] of change.before) Object.assign(answer, before);
}

/** Open the grid, perhaps on an `attribute`, and on whose answers they are `by`. */
export function open(wanted) {
  changes = [];
  report = openDialog(dialog);
  filtersChanged({ by: "person", ...wanted });
}

roving(grid);
