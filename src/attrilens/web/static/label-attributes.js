// The attributes that are being labelled: how good each is so far, and adding, renaming, merging and deleting.
import { call, complain } from "/api.js";
import { $, count, fill, filteredList, h, once, openDialog } from "/dom.js";
import { focusOn } from "/focus.js";
import { numeral } from "/kinds.js";
import * as verdicts from "/label-verdicts.js";
import * as teacher from "/teacher.js";

const [kind, newName, newValues] = ["#new-kind", "#new-name", "#new-values"].map((s) => $(s));
const EXAMPLES = { flag: "furry, has a tail", number: "count, weight", choice: "colour", grades: "size", tags: "trim" };
const fold = (text) => text.trim().toLowerCase();
// These part the values in a table's cell too.
const split = (text) => text.split(/[,;|]/).map((part) => part.trim()).filter(Boolean);
const isBare = (kind) => kind === "flag" || kind === "number";
let attributes = [];
let hooks, sure, timer, wordsSeen, pause;
const [GOALS, FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [[0.8, 0.9, 0.95, 0.98, 0.99], 1500, 10_000];
const goal = h("select", { onchange: () => call("label/goal", { sure: Number(goal.value) || null }).then(hooks.changed, complain) });
const wordsGain = h("p.small.muted", { id: "words-gain", hidden: "" });

export const list = () => attributes;
export const connect = (callbacks) => (hooks = callbacks);

function row(attribute, staying) {
  const { name, answers } = attribute;
  return h("div.progress", { "data-name": name, "data-verdict": attribute.verdict },
    h("button", { "aria-pressed": name === staying, title: "Stay on this attribute", onclick: () => hooks.choose(name) },
      h("span.name", {}, h("b", {}, name), answers > 0 && h("span.small.muted", {}, ` ${count(answers, "answer")}`)),
      h("span.small.muted", {}, verdicts.figure(attribute)),
      hooks.beside?.(name),
      verdicts.rareFigures(attribute),
      verdicts.promise(attribute, sure),
      h("span.small.verdict", {}, verdicts.verdict(attribute))),
    verdicts.curve(attribute),
    h("button.quiet", { "aria-label": `Edit ${name}`, onclick: () => edit(name) }, "Edit"),
    verdicts.advice(attribute));
}

/** An offer to add the values that were typed in the table. */
function offer({ name, kind, new_values: values }) {
  const onclick = () => call("label/attributes", { name, kind, values }).then(hooks.changed, complain);
  const listed = values.slice(0, 5).map((value) => `"${value}"`).join(", ") + (values.length > 5 ? ` and ${values.length - 5} more` : "");
  return h("div.notice", {},
    h("p", {}, `The table has ${listed} under ${name}. Until that is added or corrected, those cells count as unknown.`),
    h("button.button", { onclick }, `Add to ${name}`));
}

function showGoal() {
  const levels = [...new Set([...GOALS, sure].filter(Boolean))].sort();
  // Filling it again would close its open list.
  if (goal.length !== levels.length + 1) fill(goal, new Option("not set", ""), levels.map((level) => new Option(`${numeral(100 * level)}%`, level)));
  goal.value = sure ?? "";
}

function showWords(seen) {
  wordsGain.hidden = !seen;
  if (seen) fill(wordsGain, verdicts.wordsGain(attributes, seen));
  // The page in hand was made before there were guesses.
  if (seen && wordsSeen === 0) dispatchEvent(new Event("renew"));
  wordsSeen = seen;
}

export function show(next, staying, progress) {
  const first = !attributes.length;
  [attributes, sure] = [next, progress.sure];
  showGoal();
  showWords(progress.words);
  clearTimeout(timer);
  const eager = !pause || (teacher.running && !progress.words);
  pause = (progress.training || teacher.running) && (eager ? FIRST_PAUSE_MS : Math.min(2 * pause, LONGEST_PAUSE_MS));
  if (pause) timer = setTimeout(hooks.changed, pause);
  const card = $("#side .card");
  card.hidden = !next.length;
  $("#label").classList.toggle("unnamed", !next.length);
  if (first && !next.length && !$("#side").contains(document.activeElement)) newName.focus({ preventScroll: true });
  filteredList(card, next.map((attribute) => row(attribute, staying)));
  fill($("#new-value-offers"), next.filter((attribute) => attribute.new_values.length).map(offer));
  const sum = (figure) => next.reduce((total, attribute) => total + attribute[figure], 0);
  fill($("#answer-count"), `${count(sum("answers"), "answer")} in ${hooks.table()} · ${verdicts.outlook(next)}`);
  const select = $("#label-hits select");
  const chosen = select.value;
  fill(select, next.map(({ name }) => new Option(name, name, false, name === chosen)));
}

/** A text box with a button, which sends what `act` returns, and perhaps an `extra` control. */
function textForm(label, text, button, act, extra) {
  const input = h("input", { type: "text", value: text, "aria-label": label, placeholder: label, required: "" });
  const onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim() !== text) act(input.value.trim());
  };
  return h("form", { onsubmit }, input, h("input.button", { type: "submit", value: button, "aria-label": `${button}: ${label}` }), extra);
}

function drawPages(attribute) {
  $("#edit").onclose = null;
  $("#edit").close();
  dispatchEvent(new CustomEvent("stay", { detail: { attribute, random: true } }));
}

function edit(name) {
  const attribute = attributes.find((each) => fold(each.name) === fold(name));
  if (!attribute) return $("#edit").close();
  const opening = !$("#edit").open;
  const report = openDialog($("#edit"));
  // The button that opened the dialog is replaced at each change, so the browser cannot go back to it.
  $("#edit").onclose = () => {
    const button = $(`#side [data-name="${CSS.escape(attribute.name)}"] .quiet`);
    if (button && document.activeElement.matches("body, h2")) focusOn(button);
  };
  const send = (path, body, then = name) =>
    call(`label/${path}`, body).then(hooks.changed).then(() => call("label/progress")).then((progress) => {
      attributes = progress.attributes;
      if ($("#edit").open) edit(then);
    }, report);
  const agreed = (old, next, others) =>
    !others.some((other) => other !== old && fold(other) === fold(next)) || confirm(`Merge "${old}" into "${next}"? This cannot be undone.`);
  const rename = (next) => agreed(name, next, attributes.map((each) => each.name)) && send("rename", { attribute: name, name: next }, next);
  const renameValue = (value) => (next) => agreed(value, next, attribute.values) && send("rename", { attribute: name, value, name: next });
  const valueButton = (text, path, value) =>
    h("button.quiet", { "aria-label": `${text} ${value}`, onclick: once(() => send(path, { attribute: name, value })) }, text);
  fill($("#edit-name"), attribute.name);
  fill($("#edit-rows"),
    h("p.small.muted", {}, "To merge two, give one the other's name."),
    attribute.kind !== "class" && textForm("Name", attribute.name, "Rename", rename),
    !isBare(attribute.kind) && [
      h("h3", {}, attribute.kind === "class" ? "Classes" : "Values"),
      ...attribute.values.map((value) => textForm(value, value, "Rename", renameValue(value), valueButton("Delete", "delete-value", value))),
      textForm("More, with commas", "", "Add", (text) => send("attributes", { name, kind: attribute.kind, values: split(text) })),
      attribute.deleted_values.length && [h("h3", {}, "Deleted"), h("p.small.muted", {}, "Restoring one brings its answers back.")],
      ...attribute.deleted_values.map((value) => h("div.heading", {}, h("span.name", {}, value), valueButton("Restore", "restore-value", value))),
    ],
    h("button.button", { onclick: () => drawPages(attribute.name) }, "Answer random pages"),
    h("p.small.muted", {}, "They make its figures surer. It stays on them until you leave."),
    h("button.button", { onclick: () => send("drop", { attribute: name }) }, "Stop asking about it"),
    h("p.small.muted", {}, "Its column stays in the table. Add it again to go on."));
  if (opening) $(".close", $("#edit")).focus();
}

function showKind() {
  newName.hidden = newName.disabled = kind.value === "class";
  newValues.hidden = newValues.disabled = isBare(kind.value);
  newName.placeholder = newName.ariaLabel = `Name, such as: ${EXAMPLES[kind.value]}`;
  newValues.placeholder = newValues.ariaLabel = kind.value === "class" ? "Such as: cat, dog" : kind.value === "grades" ? "From the lowest, such as: S, M, L" : "Values, such as: red, blue";
}

async function add(event) {
  event.preventDefault();
  const names = { flag: split(newName.value), number: split(newName.value), class: ["class"] }[kind.value] ?? [newName.value];
  const values = isBare(kind.value) ? [] : split(newValues.value);
  newName.value = newValues.value = "";
  try {
    for (; names.length; names.shift()) await call("label/attributes", { name: names[0], kind: kind.value, values });
    hooks.added();
    complain();
  } catch (error) {
    [newName.value, newValues.value] = [kind.value === "class" ? "" : names.join(", "), values.join(", ")];
    complain(error);
  }
  hooks.changed();
}

async function fillRest() {
  if ($("#fill").ariaDisabled || !confirm(`Write the model's answers into every open cell of ${hooks.table()}? They are marked as model-labelled, and you can go on labelling.`)) return;
  $("#fill").ariaDisabled = true;
  try {
    const { cells, notes } = await call("label/fill", {});
    hooks.tell([`Filled ${count(cells, "cell")} of ${hooks.table()}, marked as model-labelled.`, ...notes]);
  } catch (error) {
    complain(error);
  }
  $("#fill").ariaDisabled = null;
}

document.head.append(h("link", { rel: "stylesheet", href: "/label-progress.css" }));
$("#answer-count").after(h("label.small", { id: "goal", title: "Pages and verdicts lead to a model that can promise it, as --sure does." }, "Accuracy that you need", goal));
$("#side .card").append(wordsGain);
addEventListener("teacher-running", () => attributes.length && hooks.changed());
kind.addEventListener("change", showKind);
$("#add-attribute").addEventListener("submit", add);
$("#fill").addEventListener("click", fillRest);
showKind();
