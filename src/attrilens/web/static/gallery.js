// Pictures from the folder as tiles. Choosing one explains it.
import { pictureUrl } from "/api.js";
import { $, fill, h, percent } from "/dom.js";

export function openPicture(id, name, box = null) {
  dispatchEvent(new CustomEvent("picture", { detail: { id, name, box } }));
}

/** What the server ranks for a model. Under labelling those are the table's rows. */
export const rankedThing = (model) => (model.finds && !model.labelling ? "object" : "picture");

export const keyOf = ({ id, box }) => (box ? `${id} ${box}` : id);

function tile({ id, name, box }, choose) {
  return h("button.tile", { "data-id": keyOf({ id, box }), title: name, onclick: () => choose(id, name, box) },
    h("img", { src: pictureUrl(id, 256, box), alt: "", loading: "lazy" }),
    h("b"),
    h("span.small"));
}

/** Show `hits`. Tiles that stay are kept, so that their pictures do not flicker. */
export function showHits(gallery, hits, choose = openPicture) {
  const old = new Map([...gallery.children].map((element) => [element.dataset.id, element]));
  fill(gallery, hits.map((hit) => {
    const element = old.get(keyOf(hit)) ?? tile(hit, choose);
    const scored = hit.score !== null;
    element.classList.toggle("unlikely", scored && hit.score < 0.5);
    $("b", element).textContent = scored ? percent(hit.score) : hit.oddness > 1 ? "unfamiliar" : "";
    $("span", element).textContent = hit.rival ? `now ${hit.rival}` : hit.name;
    return element;
  }));
}
