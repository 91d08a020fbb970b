// One picture's boxes, and the changes to them. They are saved by boxes.js.
import { call, complain } from "/api.js";
import * as view from "/boxes-view.js";
import { $, fill, h } from "/dom.js";

const MOST_UNDONE = 100;
const NEW_BOX_PIXELS = 48;
// A scene, with its `objects` as they are now, and whether they have been `touched`.
let draft = { scene: { size: [1, 1] }, objects: [] };
let earlier = [];
let chosen = null;
let classes = [];
// The class of new boxes. A click takes the model's instead, unless this was `insisted` on.
let [brush, insisted] = [null, false];
let lastChange = null;
let clicks = Promise.resolve();
let changed = () => {};
const outlines = new Map();

export const objects = () => draft.objects;
export const chosenObject = () => chosen;
export const size = () => draft.scene.size;
export const onChange = (listener) => (changed = listener);
/** A promise that is kept once each click has its box. */
export const settled = () => clicks;

function toned(element, label) {
  if (classes.includes(label)) element.style.setProperty("--tone-number", classes.indexOf(label));
  element.classList.toggle("unnamed-box", classes.length > 0 && !classes.includes(label));
  return element;
}

function outline(object) {
  const element = h("div.outline", {}, classes.length > 0 && h("span", {}, object.label ?? "?"));
  element.classList.toggle("proposed", object.score !== null);
  return view.cover(toned(element, object.label), object.box);
}

function draw() {
  // An object is replaced and never changed, so a drag among thousands draws only one anew.
  const standing = new Set(draft.objects);
  for (const [object, element] of outlines) {
    if (standing.has(object)) continue;
    element.remove();
    outlines.delete(object);
  }
  for (const object of standing) {
    if (!outlines.has(object)) outlines.set(object, $("#outlines").appendChild(outline(object)));
    outlines.get(object).classList.toggle("chosen", object === chosen);
  }
  for (const pill of $("#scene-classes").children) pill.ariaPressed = pill.value === (chosen ? chosen.label : brush);
  $("#delete-box").disabled = !chosen;
  $("#undo-edit").disabled = !earlier.length;
  $("#chosen-box").textContent = chosen && `${chosen.label ?? "Box"} from ${chosen.box.slice(0, 2).join(", ")} to ${chosen.box.slice(2).join(", ")}`;
}

function drawAnew() {
  outlines.clear();
  fill($("#outlines"));
  draw();
}

/** Replace the objects. A run of changes of one `kind`, such as a drag, is undone as one. */
function change(next, choice, kind = null) {
  if (kind === null || kind !== lastChange) earlier = [...earlier.slice(-MOST_UNDONE), draft.objects];
  [draft.objects, draft.touched, chosen, lastChange] = [next, true, choice, kind];
  draw();
  changed();
}

function changeChosen(fields, kind) {
  const mended = { ...chosen, ...fields, score: null };
  change(draft.objects.map((object) => (object === chosen ? mended : object)), mended, kind);
}

export function show(next) {
  [draft, earlier, chosen, insisted, lastChange] = [next, [], null, false, null];
  drawAnew();
}

export function setClasses(names) {
  if (JSON.stringify(names) === JSON.stringify(classes)) return;
  classes = names;
  if (!classes.includes(brush)) brush = classes[0] ?? null;
  const pill = (name, i) => h("button.pill", { value: name, onclick: () => setClass(i) }, i < 9 && h("kbd", {}, `${i + 1}`), name);
  fill($("#scene-classes"), classes.map((name, i) => toned(pill(name, i), name)));
  drawAnew();
}

/** Give a class to the chosen box, or else to the boxes that come next. */
export function setClass(place) {
  if (place >= classes.length) return;
  if (chosen) return changeChosen({ label: classes[place] });
  [brush, insisted] = [classes[place], true];
  draw();
}

export function choose(object) {
  [chosen, lastChange] = [object ?? null, null];
  draw();
}

/** A box in whole pixels, with its corners in order and inside the picture. */
export function tidy([x0, y0, x1, y1]) {
  const [width, height] = size();
  const span = (a, b, side) => {
    const start = view.clamp(Math.round(Math.min(a, b)), 0, side - 1);
    return [start, view.clamp(Math.round(Math.max(a, b)), start + 1, side)];
  };
  const [[xmin, xmax], [ymin, ymax]] = [span(x0, x1, width), span(y0, y1, height)];
  return [xmin, ymin, xmax, ymax];
}

/** A box that is moved by some pixels, as far as it stays inside the picture. */
export function shifted(box, steps) {
  const allowed = steps.map((step, axis) => view.clamp(Math.round(step), -box[axis], size()[axis] - box[axis + 2]));
  return box.map((edge, i) => edge + allowed[i % 2]);
}

export function add(box, { label = brush, isChosen = false } = {}) {
  const object = { box: tidy(box), label, id: null, score: null };
  change([...draft.objects, object], isChosen ? object : null);
}

export const reshape = (box, kind) => chosen && changeChosen({ box: tidy(box) }, kind);
export const remove = () => chosen && change(draft.objects.filter((object) => object !== chosen), null);

export function undo() {
  if (!earlier.length) return;
  [draft.objects, chosen, lastChange] = [earlier.pop(), null, null];
  draw();
  changed();
}

/** Add the object whose centre is at a pixel. Without a finder, it gets the size of the last box. */
export function addAt([x, y]) {
  const asked = draft;
  const addClicked = (clicked) => {
    if (draft !== asked) return;
    const last = draft.objects.at(-1)?.box;
    const [dx, dy] = [0, 1].map((axis) => (last ? last[axis + 2] - last[axis] : NEW_BOX_PIXELS / view.scale()) / 2);
    const box = clicked?.box ?? [x - dx, y - dy, x + dx, y + dy];
    // A double click is one click.
    if (`${tidy(box)}` !== `${last}`) add(box, { label: (!insisted && clicked?.label) || brush, isChosen: true });
  };
  clicks = clicks.then(() => call("boxes/click", { image: asked.scene.image, x, y })).then(addClicked).catch(complain);
}

$("#delete-box").addEventListener("click", remove);
$("#undo-edit").addEventListener("click", undo);
