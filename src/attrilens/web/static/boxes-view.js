// The picture that is being boxed, zoomed and moved within its viewport.
import { pictureUrl } from "/api.js";
import { $ } from "/dom.js";

const LARGEST_SIDE = 2048;
const MOST_SCREEN_PIXELS = 24;
const MARGIN = 10;
const SETTLE_MS = 150;
const [viewport, sheet, whole, detail] = [$("#viewport"), $("#sheet"), $("#sheet img"), $("#detail")];
let scene = { size: [1, 1] };
// How many times the picture is enlarged beyond fitting, and its pixel in the viewport's middle.
let [zoom, middle] = [1, [0, 0]];
let timer;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const room = () => [viewport.clientWidth, viewport.clientHeight];
const fitting = () => Math.min(...room().map((side, axis) => Math.max(side - 2 * MARGIN, 1) / scene.size[axis]));

/** How many of the screen's pixels one of the picture's takes. */
export const scale = () => zoom * fitting();
export const centre = () => [...middle];

/** Lay an element over a box of the picture. */
export function cover(element, [xmin, ymin, xmax, ymax]) {
  const [left, top, width, height] = [xmin, ymin, xmax - xmin, ymax - ymin].map((length, i) => `${(100 * length) / scene.size[i % 2]}%`);
  Object.assign(element.style, { left, top, width, height });
  return element;
}

/** The picture's pixel under a pointer. It may be outside the picture. */
export function pixelAt({ clientX, clientY }) {
  const { x, y } = sheet.getBoundingClientRect();
  return [(clientX - x) / scale(), (clientY - y) / scale()];
}

const reach = () => room().map((side) => (side / 2 - MARGIN) / scale());

function lay() {
  middle = reach().map((half, axis) => {
    const least = Math.min(half, scene.size[axis] / 2);
    return clamp(middle[axis], least, scene.size[axis] - least);
  });
  const [left, top] = room().map((side, axis) => `${side / 2 - middle[axis] * scale()}px`);
  const [width, height] = scene.size.map((side) => `${side * scale()}px`);
  Object.assign(sheet.style, { left, top, width, height });
  clearTimeout(timer);
  timer = setTimeout(sharpen, SETTLE_MS);
}

/** A large picture comes reduced, so the part that is zoomed in on is fetched again. */
function sharpen() {
  if (zoom === 1 || Math.max(...scene.size) <= LARGEST_SIDE) return;
  const edge = (sign) => room().map((side, axis) => clamp(Math.round(middle[axis] + (sign * side) / 2 / scale()), 0, scene.size[axis]));
  const box = [...edge(-1), ...edge(1)];
  detail.hidden = true;
  detail.onload = () => (cover(detail, box).hidden = false);
  detail.src = pictureUrl(scene.picture, LARGEST_SIDE, box);
}

/** Enlarge the picture by a `factor`, keeping one of its pixels in place. */
export function zoomBy(factor, pixel = middle) {
  const before = zoom;
  zoom = clamp(zoom * factor, 1, Math.max(MOST_SCREEN_PIXELS / fitting(), 1));
  middle = middle.map((at, axis) => pixel[axis] + ((at - pixel[axis]) * before) / zoom);
  lay();
}

/** Drag the picture by some of the screen's pixels. */
export function panBy(...steps) {
  middle = middle.map((at, axis) => at - steps[axis] / scale());
  lay();
}

/** Move the picture just enough to show a box. */
export function reveal(box) {
  middle = reach().map((half, axis) => clamp(middle[axis], box[axis + 2] - half, box[axis] + half));
  lay();
}

/** Show all of a scene's picture. The promise is kept once it can be seen. */
export async function show(next) {
  [scene, zoom] = [next, 1];
  detail.onload = null;
  detail.hidden = sheet.hidden = true;
  whole.src = pictureUrl(scene.picture, LARGEST_SIDE);
  await whole.decode().catch(() => {
    throw new Error(`${scene.image} cannot be shown. Skip it.`);
  });
  sheet.hidden = false;
  lay();
}

new ResizeObserver(lay).observe(viewport);
