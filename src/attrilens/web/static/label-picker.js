// Choosing one of many values: the likeliest come first, and a few typed letters narrow the list.
import { $, fill, h } from "/dom.js";

const [input, list, picture, title] = [
  h("input", { type: "text", role: "combobox", autocomplete: "off", autocapitalize: "off", placeholder: "Type a few letters", "aria-label": "Find a value", "aria-controls": "picker-list", "aria-expanded": true }),
  h("div", { id: "picker-list", role: "listbox", "aria-label": "Values" }),
  h("img", { alt: "" }),
  h("h2.name", { id: "picker-name" }),
];
const dialog = h("dialog", { id: "picker", "aria-labelledby": "picker-name" },
  h("div.heading", {}, title, h("button.button", { onclick: () => dialog.close() }, "Close")), picture, input, list);
$("#label").append(dialog);
let offer, matches, at;

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").trim().toLowerCase();

/** The values that fit: the whole name, then by its start, a word's start, its initials, or any part. */
function matching(values, typed) {
  const wanted = fold(typed);
  const rank = (value) => {
    const [name, words] = [fold(value), fold(value).split(/[^\p{L}\p{N}]+/u)];
    const initials = words.map((word) => word[0]).join("");
    return [name === wanted, name.startsWith(wanted), words.some((word) => word.startsWith(wanted)), initials.startsWith(wanted), name.includes(wanted)].indexOf(true);
  };
  return values.filter((value) => rank(value) >= 0).sort((a, b) => rank(a) - rank(b));
}

function highlight(place) {
  at = Math.max(Math.min(place, matches.length - 1), 0);
  matches.forEach((_, other) => (list.children[other].ariaSelected = other === at));
  input.setAttribute("aria-activedescendant", matches.length ? `picker-${at}` : "");
  list.children[at].scrollIntoView({ block: "nearest" });
}

function narrow() {
  matches = matching(offer.values, input.value);
  const options = matches.map((value, place) =>
    h("div", { id: `picker-${place}`, role: "option", onclick: () => offer.choose(value) }, offer.holds(value) && "✓ ", value));
  fill(list, options.length ? options : h("p.muted.small", {}, "No value fits. Add one under Edit."));
  highlight(0);
}

/** Offer `values` for the picture at `source`. `choose` takes the one picked, and then closes this or opens it anew. */
export function open({ name, source, closed, ...rest }) {
  offer = rest;
  [title.textContent, picture.src, input.value, dialog.onclose] = [name, source, "", closed];
  if (!dialog.open) dialog.showModal();
  narrow();
  input.focus();
}

export const close = () => dialog.close();

input.addEventListener("input", narrow);
input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) highlight(at + step);
  else if (event.key === "?" && !input.value) offer.choose(null);
  else if (event.key !== "Enter") return;
  else if (matches.length && !event.repeat) offer.choose(matches[at]);
  event.preventDefault();
  event.stopPropagation();
});
