// In Search, while labelling: whether a person has answered for a hit, or only the model.
import { call } from "/api.js";
import { h } from "/dom.js";
import { textOf } from "/label-page.js";

const MOST_MARKED = 5000;
let latest;

function mark(answers, attributes) {
  if (!answers.length) return h("em.said", { title: "Nobody has answered this yet" }, "model");
  const title = answers.map(({ attribute, value, labeller }) => `${labeller || "A person"} said ${attribute}: ${textOf(value)}`).join("\n");
  const names = [...new Set(answers.map(({ labeller }) => labeller || "person"))].join(", ");
  const texts = answers.map(({ attribute, value }) => (typeof value === "boolean" && attributes.length > 1 ? `${value ? "" : "not "}${attribute}` : textOf(value)));
  return h("em.said.person", { title }, `${texts.join(", ")} · ${names}`);
}

export async function markHits({ gallery, hits, q }) {
  const pictures = (latest = hits.slice(0, MOST_MARKED).map(({ id, box }) => ({ id, box })));
  for (const old of gallery.querySelectorAll(".said")) old.remove();
  // The search has said what is wrong, if anything is.
  const said = q && (await call("label/said", { query: q, pictures }).catch(() => null));
  if (!said || latest !== pictures) return;
  said.answers.forEach((answers, place) => gallery.children[place]?.querySelector("img").after(mark(answers, said.attributes)));
}
