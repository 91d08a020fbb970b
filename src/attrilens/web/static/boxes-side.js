// Beside the picture that is being boxed: the progress, the classes, and the pictures to reopen.
import { call, complain, latest } from "/api.js";
import { $, count, fill, h, percent, roving } from "/dom.js";

let actions;

/** `open(image)` shows a picture, and `refresh()` gets the progress again. */
export const connect = (given) => (actions = given);

export function tell(notes) {
  if (!notes.length) return;
  fill($("#box-notes div"), notes.map((note) => h("p", {}, note)));
  $("#box-notes").hidden = false;
}

export function showProgress({ boxed, empty, unseen, classes, objects, agreement, verdict, advice, has_finder, is_training, notes }) {
  tell(notes);
  const number = (value) => value.toLocaleString("en");
  $("#box-counts").textContent = `${count(boxed, "picture")} boxed · ${number(empty)} empty · ${number(unseen)} to go`;
  $("#box-advice").textContent = advice;
  $("#box-advice").dataset.verdict = verdict;
  $("#box-finder").textContent = [
    agreement !== null && `The later proposals agreed ${percent(agreement)} with your boxes.`,
    is_training && (has_finder ? "Learning from your boxes…" : "Learning from your first boxes. Go on drawing meanwhile."),
  ].filter(Boolean).join(" ");
  const counts = classes.map((name) => `${name}\u00a0${number(objects[name] ?? 0)}`);
  $("#add-class p").textContent = counts.join(" · ") || "Add classes if the objects are of several kinds.";
}

const STATES = { empty: "no objects", unseen: "to do" };
const search = $("#done-scenes input");

export const listPictures = latest(
  () => call(`boxes/pictures?name=${encodeURIComponent(search.value.trim().slice(0, 1000))}`),
  (pictures) => fill($("#done-scenes .list"), pictures.map(({ image, state, objects }) =>
    h("button", { title: image, onclick: () => actions.open(image) },
      h("span.name", {}, image),
      h("span.muted", {}, STATES[state] ?? count(objects, "box", "boxes"))))),
);

search.addEventListener("input", listPictures);
roving($("#done-scenes .list"));
$("#box-notes button").addEventListener("click", () => ($("#box-notes").hidden = true));
$("#add-class").addEventListener("submit", async (event) => {
  event.preventDefault();
  const input = $("input", event.target);
  const values = input.value.split(/[,;]/).map((name) => name.trim()).filter(Boolean);
  try {
    await call("label/attributes", { name: "class", kind: "class", values });
    input.value = "";
    $("#viewport").focus({ preventScroll: true });
    actions.refresh();
  } catch (error) {
    complain(error);
  }
});
