// The attributes that are being labelled: how good each is so far, and adding, renaming, merging and deleting.
import { call, complain } from "/api.js";
import { $, count, fill, filteredList, h, once, openDialog, percent } from "/dom.js";
import { focusOn } from "/focus.js";
import { numeral } from "/kinds.js";

const [kind, newName, newValues] = ["#new-kind", "#new-name", "#new-values"].map((s) => $(s));
const EXAMPLES = { flag: "furry, has a tail", number: "count, weight", choice: "colour", grades: "size", tags: "trim" };
const fold = (text) => text.trim().toLowerCase();
// These part the values in a table's cell too.
const split = (text) => text.split(/[,;|]/).map((part) => part.trim()).filter(Boolean);
const isBare = (kind) => kind === "flag" || kind === "number";
let attributes = [];
let hooks;

export const list = () => attributes;
export const connect = (callbacks) => (hooks = callbacks);

function verdict({ verdict, pages, answers, rarest, kind }) {
  if (verdict === "done") return "Done";
  if (verdict === "more") return answers ? `Worth about ${count(pages, "more page")}` : "Not begun";
  return rarest || kind !== "flag" ? "Not learnable from these pictures" : "Not learnable: every answer was the same";
}

function curve({ curve: points }) {
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const floor = Math.min(0.7, ...points.map(([, accuracy]) => accuracy));
  const text = points.map(([answers, accuracy]) => `${percent(accuracy)} after ${answers}`).join(", ");
  svg.setAttribute("viewBox", "-2 -2 64 24");
  line.setAttribute("points", points.map(([answers, accuracy]) => [(60 * answers) / points.at(-1)[0], (20 * (1 - accuracy)) / (1 - floor)]).join(" "));
  return h("span.curve", { title: `Accuracy so far: ${text}`, role: "img", "aria-label": text }, fill(svg, line));
}

function row(attribute, staying) {
  const { name, answers, random, accuracy, low, high, commonest, error, usual_error: usual } = attribute;
  const offBy = error !== null && h("span", { title: `On ${random} pictures drawn at random. Always giving the median is off by ${numeral(usual)}.` },
    h("b", {}, `Off by ${numeral(error)}`), " on average");
  const figure = offBy || accuracy !== null && h("span", { title: `On ${random} pictures drawn at random, with a 95% interval. Always giving the commonest answer is right for ${percent(commonest)}.` },
    h("b", {}, `${percent(accuracy)} right`), ` (${Math.round(100 * low)}–${Math.round(100 * high)})`);
  return h("div.progress", { "data-name": name, "data-verdict": attribute.verdict },
    h("button", { "aria-pressed": name === staying, title: "Stay on this attribute", onclick: () => hooks.choose(name) },
      h("span.name", {}, h("b", {}, name), answers > 0 && h("span.small.muted", {}, ` ${count(answers, "answer")}`)),
      h("span.small.muted", {}, figure),
      hooks.beside?.(name),
      h("span.small.verdict", {}, verdict(attribute))),
    attribute.curve.length > 1 && curve(attribute),
    h("button.quiet", { "aria-label": `Edit ${name}`, onclick: () => edit(name) }, "Edit"));
}

/** An offer to add the values that were typed in the table. */
function offer({ name, kind, new_values: values }) {
  const onclick = () => call("label/attributes", { name, kind, values }).then(hooks.changed, complain);
  const listed = values.slice(0, 5).map((value) => `"${value}"`).join(", ") + (values.length > 5 ? ` and ${values.length - 5} more` : "");
  return h("div.notice", {},
    h("p", {}, `The table has ${listed} under ${name}. Until that is added or corrected, those cells count as unknown.`),
    h("button.button", { onclick }, `Add to ${name}`));
}

export function show(next, staying) {
  const first = !attributes.length;
  attributes = next;
  const card = $("#side .card");
  card.hidden = !next.length;
  $("#label").classList.toggle("unnamed", !next.length);
  if (first && !next.length && !$("#side").contains(document.activeElement)) newName.focus({ preventScroll: true });
  filteredList(card, next.map((attribute) => row(attribute, staying)));
  fill($("#new-value-offers"), next.filter((attribute) => attribute.new_values.length).map(offer));
  const sum = (figure) => next.reduce((total, attribute) => total + attribute[figure], 0);
  const left = sum("pages") ? `about ${count(sum("pages"), "page")} to go` : "no more pages are needed";
  fill($("#answer-count"), `${count(sum("answers"), "answer")} in ${hooks.table()} · ${left}`);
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

kind.addEventListener("change", showKind);
$("#add-attribute").addEventListener("submit", add);
$("#fill").addEventListener("click", fillRest);
showKind();
