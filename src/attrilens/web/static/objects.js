// The objects that the model finds in the picture, as buttons on it.
import { placeOn } from "/box.js";
import { $, count, fill, h, percent, roving } from "/dom.js";

// With more objects than this, only the chosen one and the one that is pointed at are named.
const MOST_NAMED = 15;
const layer = h("div", { id: "objects", role: "group", "aria-label": "Objects in the picture", hidden: "" });
const summary = h("p.small", { id: "object-counts", role: "status", hidden: "" });
let shown = null;

$("#frame").append(layer);
$("#stage").after(summary);
roving(layer);

function button({ box, name, score }, { width, height, counts }, choose) {
  const label = `${name} ${percent(score)}`;
  const element = h("button", { "data-box": box, "aria-label": label, onclick: () => choose(box) }, h("span", {}, label));
  const [left, top, right, bottom] = box;
  placeOn(element, box, [width, height]);
  element.style.setProperty("--class", Object.keys(counts).indexOf(name));
  // A small object lies over a large one, so that both can be reached.
  element.style.zIndex = Math.round(1e4 * (1 - Math.sqrt(((right - left) * (bottom - top)) / (width * height))));
  element.classList.toggle("at-top", top < 0.07 * height);
  element.classList.toggle("at-right", left > 0.75 * width);
  return element;
}

function describe({ objects, counts }) {
  if (!objects.length) return "It finds no object in this picture.";
  const classes = Object.entries(counts).filter(([, number]) => number).map(([name, number]) => `${number} ${name}`);
  return `${count(objects.length, "object")}${Object.keys(counts).length > 1 ? `: ${classes.join(", ")}` : ""}. Choose one to explain it.`;
}

/** Show a `scene` from the API, or none, and mark the object with the box `current`. */
export function showObjects(scene, current, choose) {
  layer.hidden = summary.hidden = !scene;
  if (scene && scene !== shown) {
    const fromTop = scene.objects.toSorted((a, b) => a.box[1] - b.box[1]);
    fill(layer, fromTop.map((object) => button(object, scene, choose)));
    layer.classList.toggle("crowded", fromTop.length > MOST_NAMED);
    summary.textContent = describe(scene);
  }
  shown = scene;
  for (const element of layer.children) element.ariaPressed = element.dataset.box === String(current);
}
