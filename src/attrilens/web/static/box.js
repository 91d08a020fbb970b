// The box on the picture, dragged or typed, in pixels of the upright picture.
import { $ } from "/dom.js";

const SMALLEST_DRAG = 6;
const [frame, outline, form] = [$("#frame"), $("#box"), $("#box-form")];
const fields = [...form.querySelectorAll("input")];
let [size, shown] = [[1, 1], null];

/** Lay an element over a box of a picture with these two `sides`. */
export function placeOn(element, box, sides) {
  const [left, top, right, bottom] = box.map((edge, i) => (100 * edge) / sides[i % 2]);
  element.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function draw(box) {
  outline.hidden = !box;
  if (box) placeOn(outline, box, size);
}

export function showBox(box, width, height) {
  [size, shown] = [[width, height], box];
  frame.style.setProperty("--aspect", width / height);
  $("#whole").hidden = !box;
  (box ?? [0, 0, width, height]).forEach((edge, i) => (fields[i].value = edge));
  draw(box);
}

/** Call `choose` with each new box, or with null for the whole picture. */
export function onBox(choose) {
  let [start, dragged] = [null, false];

  function boxTo(event) {
    const { x, y, width, height } = frame.getBoundingClientRect();
    const pixel = (share, side) => Math.round(Math.min(Math.max(share, 0), 1) * side);
    const xs = [start, event].map((at) => pixel((at.clientX - x) / width, size[0]));
    const ys = [start, event].map((at) => pixel((at.clientY - y) / height, size[1]));
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }

  frame.addEventListener("pointerdown", (event) => {
    dragged = false;
    // A finger scrolls the page, unless the box tools are open.
    if (event.button !== 0 || (event.pointerType === "touch" && !$("#box-tools details").open)) return;
    start = event;
    event.target.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => start && draw(boxTo(event)));
  frame.addEventListener("pointercancel", () => {
    start = null;
    draw(shown);
  });
  frame.addEventListener("pointerup", (event) => {
    if (!start) return;
    const box = boxTo(event);
    const drag = Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY));
    start = null;
    dragged = drag >= SMALLEST_DRAG && box[0] < box[2] && box[1] < box[3];
    if (dragged) choose(box);
    else draw(shown);
  });
  // A drag that starts on an object is no click on it.
  frame.addEventListener("click", (event) => dragged && event.detail && event.stopPropagation(), { capture: true });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    choose(fields.map((field) => field.valueAsNumber));
  });
  $("#whole").addEventListener("click", () => {
    $("#box-tools summary").focus();
    choose(null);
  });
}
