// Where the picture speaks for the attribute that is pointed at, or that has the focus.
import { $ } from "/dom.js";

const [layer, list] = [$("#heat"), $("#traits .list")];
let subject;

/** Map this picture from now on: its id, its box or null, and its size. */
export function mapPicture(id, box, width, height) {
  if (subject?.id === id && subject.box === box) return;
  subject = { id, box };
  hide();
  const [left, top, right, bottom] = (box ?? [0, 0, width, height])
    .map((edge, i) => Math.min(Math.max((100 * edge) / [width, height][i % 2], 0), 100));
  Object.assign(layer.style, { left: `${left}%`, top: `${top}%`, width: `${right - left}%`, height: `${bottom - top}%` });
  // A picture's first map takes the longest, so ask for one before any is pointed at.
  const first = $("[data-column]", list)?.dataset.column;
  if (first) new Image().src = address(first);
}

const address = (attribute) =>
  `/api/pictures/${subject.id}/where?${new URLSearchParams({ attribute, box: subject.box ?? "" })}`;

function hide() {
  layer.hidden = true;
  layer.removeAttribute("src");
}

function point(event) {
  const attribute = event.target.closest("[data-column]")?.dataset.column;
  if (!attribute || !subject) return hide();
  const src = address(attribute);
  if (layer.getAttribute("src") !== src) Object.assign(layer, { src, alt: `Where it finds ${attribute}` });
}

layer.addEventListener("load", () => (layer.hidden = !layer.hasAttribute("src")));
layer.addEventListener("error", () => (layer.hidden = true));
for (const kind of ["pointerover", "focusin"]) list.addEventListener(kind, point);
for (const kind of ["mouseleave", "focusout"]) list.addEventListener(kind, hide);
