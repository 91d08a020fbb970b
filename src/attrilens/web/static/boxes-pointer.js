// Boxing with a mouse, a pen or fingers.
import * as editor from "/boxes-editor.js";
import * as view from "/boxes-view.js";
import { $, h } from "/dom.js";

// In the screen's pixels, for a mouse and for a finger.
const GRIP = { fine: 7, touch: 16 };
const LEAST_DRAG = { fine: 4, touch: 8 };
const WHEEL_ZOOM = 1.0015;
const [viewport, onlyAdd] = [$("#viewport"), $("#only-add")];
const pointers = new Map();
let gesture = null;

const grade = (event) => (event.pointerType === "touch" ? "touch" : "fine");
const sides = (box) => [box[2] - box[0], box[3] - box[1]];
const area = ({ box }) => sides(box).reduce((a, b) => a * b);
const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
const adds = (event) => event.shiftKey || onlyAdd.ariaPressed === "true";
/** Whether a pixel is in a box that is widened by a margin along each axis. */
const holds = (box, pixel, margins = [0, 0]) => pixel.every((at, axis) => box[axis] - margins[axis] <= at && at <= box[axis + 2] + margins[axis]);
const under = (pixel) => editor.objects().filter(({ box }) => holds(box, pixel)).sort((a, b) => area(a) - area(b));

export const isDragging = () => pointers.size > 0;

/** What a drag from here would take: some `edges` of an `object`, or with none all of it. Null draws. */
function gripAt(event) {
  if (adds(event)) return null;
  const [pixel, chosen, reach] = [view.pixelAt(event), editor.chosenObject(), GRIP[grade(event)] / view.scale()];
  if (chosen && holds(chosen.box, pixel, [reach, reach])) {
    const depth = (i) => (pixel[i % 2] - chosen.box[i]) * (i < 2 ? 1 : -1);
    return { object: chosen, edges: [0, 1, 2, 3].filter((i) => depth(i) <= Math.min(reach, sides(chosen.box)[i % 2] / 4)) };
  }
  // Another box is taken only by its middle, so that its neighbours can be drawn.
  const object = under(pixel).find(({ box }) => holds(box, pixel, sides(box).map((side) => -side / 4)));
  return object ? { object, edges: [] } : null;
}

function cursorFor(grip) {
  if (!grip) return "crosshair";
  const compass = [[1, "n"], [3, "s"], [0, "w"], [2, "e"]].filter(([edge]) => grip.edges.includes(edge));
  return compass.length ? `${compass.map(([, letter]) => letter).join("")}-resize` : "move";
}

function drag(event) {
  const { start, from, grip } = gesture;
  if (!gesture.moved && distance(event, start) < LEAST_DRAG[grade(event)]) return;
  if (!gesture.moved) editor.choose(grip?.object);
  gesture.moved = true;
  const pixel = view.pixelAt(event);
  const steps = pixel.map((at, axis) => at - from[axis]);
  if (!grip) {
    gesture.band ??= $("#sheet").appendChild(h("div.outline.band"));
    view.cover(gesture.band, (gesture.box = editor.tidy([...from, ...pixel])));
  } else if (grip.edges.length) editor.reshape(grip.object.box.map((edge, i) => edge + grip.edges.includes(i) * steps[i % 2]), gesture);
  else editor.reshape(editor.shifted(grip.object.box, steps), gesture);
}

/** Choose the box at a pixel, or at the next tap the one behind it. Where there is none, add one. */
function tap(event) {
  const [pixel, chosen] = [view.pixelAt(event), editor.chosenObject()];
  const hit = adds(event) ? [] : under(pixel);
  if (hit.length) editor.choose(hit[hit.indexOf(chosen) + 1]);
  else if (holds([0, 0, ...editor.size()], pixel) && gesture.canClick) editor.addAt(pixel);
  else editor.choose(null);
}

function pinch(before, event) {
  const other = [...pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
  view.zoomBy(distance(event, other) / Math.max(distance(before, other), 1), view.pixelAt(other));
  // Zooming kept the other finger's pixel in place. What is left of this one's move is shared.
  const along = distance(event, other) / Math.max(distance(before, other), 1);
  view.panBy(...["clientX", "clientY"].map((axis) => (event[axis] - other[axis] - along * (before[axis] - other[axis])) / 2));
}

function endGesture() {
  gesture?.band?.remove();
  gesture = null;
}

viewport.addEventListener("pointerdown", (event) => {
  viewport.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event);
  // A second finger makes it a pinch, so what the first began is taken back.
  if (gesture?.moved && gesture.grip) editor.undo();
  endGesture();
  if (pointers.size > 1 || event.button !== 0) return;
  gesture = { start: event, from: view.pixelAt(event), grip: gripAt(event), canClick: viewport.classList.contains("has-finder") };
});
viewport.addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return void (viewport.style.cursor = cursorFor(gripAt(event)));
  pointers.set(event.pointerId, event);
  if (gesture) drag(event);
  else if (pointers.size > 1) pinch(before, event);
  else view.panBy(event.clientX - before.clientX, event.clientY - before.clientY);
});
viewport.addEventListener("pointerup", (event) => {
  pointers.delete(event.pointerId);
  if (gesture && !gesture.moved) tap(event);
  else if (gesture?.box && Math.min(...sides(gesture.box)) * view.scale() >= LEAST_DRAG.fine) editor.add(gesture.box);
  endGesture();
});
viewport.addEventListener("pointercancel", (event) => {
  pointers.delete(event.pointerId);
  endGesture();
});
viewport.addEventListener("contextmenu", (event) => event.preventDefault());
viewport.addEventListener("wheel", (event) => {
  event.preventDefault();
  // A pinch on a trackpad comes as small turns with Ctrl.
  const turn = event.deltaY * (event.deltaMode ? 40 : 1);
  view.zoomBy(WHEEL_ZOOM ** -view.clamp(turn * (event.ctrlKey ? 6 : 1), -400, 400), view.pixelAt(event));
}, { passive: false });
onlyAdd.addEventListener("click", () => (onlyAdd.ariaPressed = onlyAdd.ariaPressed !== "true"));
