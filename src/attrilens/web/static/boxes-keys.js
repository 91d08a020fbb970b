// Boxing with the keyboard alone.
import * as editor from "/boxes-editor.js";
import * as view from "/boxes-view.js";
import { $ } from "/dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// In the screen's pixels. A key that is held goes faster.
const [BOX_STEP, CROSS_STEP, HELD] = [2, 10, 3];
const ZOOM_STEP = 1.5;
const crosshair = $("#crosshair");
let cross = null;

const middleOf = (box) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
const focusPixel = () => (editor.chosenObject() ? middleOf(editor.chosenObject().box) : (cross ?? view.centre()));

function zoom(steps) {
  view.zoomBy(ZOOM_STEP ** steps, focusPixel());
  if (editor.chosenObject()) view.reveal(editor.chosenObject().box);
}

function placeCross(pixel) {
  cross = pixel?.map((at, axis) => view.clamp(at, 0, editor.size()[axis] - 1));
  crosshair.hidden = !cross;
  if (!cross) return;
  view.cover(crosshair, [...cross, ...cross]);
  view.reveal([...cross, ...cross]);
}

export const hideCross = () => placeCross(null);

function nudge(event) {
  const chosen = editor.chosenObject();
  const length = Math.max(1, ((chosen ? BOX_STEP : CROSS_STEP) * (event.repeat ? HELD : 1)) / view.scale());
  const steps = ARROWS[event.key].map((sign) => sign * Math.round(length));
  if (!chosen) return placeCross(focusPixel().map((at, axis) => at + steps[axis]));
  const [xmin, ymin, xmax, ymax] = chosen.box;
  const resized = [xmin, ymin, Math.max(xmax + steps[0], xmin + 1), Math.max(ymax + steps[1], ymin + 1)];
  editor.reshape(event.shiftKey ? resized : editor.shifted(chosen.box, steps), "keys");
  view.reveal(editor.chosenObject().box);
}

/** Go through the boxes from the top of the picture down. */
function step(by) {
  const ordered = editor.objects().toSorted((a, b) => a.box[1] - b.box[1] || a.box[0] - b.box[0]);
  const at = ordered.indexOf(editor.chosenObject());
  editor.choose(ordered.at((at < 0 ? Math.min(by, 0) : at + by) % ordered.length));
  if (editor.chosenObject()) view.reveal(editor.chosenObject().box);
}

function addAtCross() {
  editor.choose(null);
  placeCross(focusPixel());
  editor.addAt(cross);
}

const ACTIONS = {
  n: () => step(1),
  p: () => step(-1),
  " ": addAtCross,
  delete: editor.remove,
  backspace: editor.remove,
  escape: () => editor.choose(null),
  "+": () => zoom(1),
  "=": () => zoom(1),
  "-": () => zoom(-1),
  0: () => view.zoomBy(0),
};

/** Act on a key, and return whether it means anything. */
export function press(event) {
  const action = ACTIONS[event.key.toLowerCase()];
  if (event.key in ARROWS) nudge(event);
  else if (/^[1-9]$/.test(event.key)) editor.setClass(event.key - 1);
  else if (action) action();
  else return false;
  return true;
}

for (const button of document.querySelectorAll("#boxes [data-zoom]")) button.addEventListener("click", () => zoom(Number(button.dataset.zoom)));
$("#viewport").addEventListener("pointerdown", hideCross);
