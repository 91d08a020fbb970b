// One attribute's figures and verdict, in the list beside the page.
import { count, fill, h, percent } from "/dom.js";
import { numeral } from "/kinds.js";

const VERDICTS = {
  measuring: "Steady; measuring the model…",
  done: "Done",
  weak: "Steady, but weak",
  "out of pictures": "Out of pictures",
  "not learnable": "Not learnable from these pictures",
  "unchecked guesses": "Guesses were kept unchecked",
};
// The attributes whose advice is unfolded. The list is built again after each page.
const unfolded = new Set();

export function verdict({ verdict, pages, draws, answers, rarest, kind }) {
  if (verdict === "not learnable" && kind === "flag" && !rarest) return "Not learnable: every answer was the same";
  if (verdict !== "more") return VERDICTS[verdict];
  if (!answers) return "Not begun";
  return `Worth about ${count(pages, "more page")}${draws ? `, with ${count(draws, "random picture")}` : ""}`;
}

export function figure({ random, saved, accuracy, low, high, commonest, error, usual_error: usual }) {
  const basis = `${saved ? "The saved model" : "A first estimate"}, on ${random} pictures drawn at random`;
  if (error !== null) {
    const title = `${basis}. Always giving the median is off by ${numeral(usual)}.`;
    return h("span", { title }, h("b", {}, `Off by ${numeral(error)}`), " on average");
  }
  if (accuracy === null) return null;
  const title = `${basis}, with a 95% interval. Always giving the commonest answer is right for ${percent(commonest)}.`;
  return h("span", { title }, h("b", {}, `${percent(accuracy)} right`), ` (${Math.round(100 * low)}–${Math.round(100 * high)})`);
}

/** Recall and precision, which say what accuracy cannot of a rare answer. */
export function rareFigures({ rare, examples, recall, precision }) {
  if (rare === null) return null;
  const title = "Recall and precision for the rare answer that the saved model does worst on, estimated over all the pictures.";
  return h("span.small.muted.rare", { title },
    `“${rare}”: `, h("b", {}, `finds ${percent(recall)}`), precision !== null && [", ", h("b", {}, `${percent(precision)} right`)],
    ` (${count(examples, "example")})`);
}

export const promise = ({ answered }, sure) =>
  answered !== null && h("span.small.muted.promise", {}, h("b", {}, percent(answered)), ` answered at ${numeral(100 * sure)}% sure`);

export function advice({ name, verdict, advice }) {
  if (!advice) return null;
  const ontoggle = ({ target }) => unfolded[target.open ? "add" : "delete"](name);
  const open = unfolded.has(name) || verdict === "unchecked guesses" ? "" : null;
  return h("details.small.advice", { open, ontoggle }, h("summary", {}, "What to try"), h("p", {}, advice));
}

export function curve({ curve: points }) {
  if (points.length < 2) return null;
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const floor = Math.min(0.7, ...points.map(([, accuracy]) => accuracy));
  const text = points.map(([answers, accuracy]) => `${percent(accuracy)} after ${answers}`).join(", ");
  svg.setAttribute("viewBox", "-2 -2 64 24");
  line.setAttribute("points", points.map(([answers, accuracy]) => [(60 * answers) / points.at(-1)[0], (20 * (1 - accuracy)) / (1 - floor)]).join(" "));
  return h("span.curve", { title: `The quick learner's accuracy so far: ${text}`, role: "img", "aria-label": text }, fill(svg, line));
}

/** What is left to do, over all the attributes. */
export function outlook(attributes) {
  const pages = attributes.reduce((total, attribute) => total + attribute.pages, 0);
  const troubled = attributes.filter((attribute) => attribute.advice).length;
  if (pages) return `about ${count(pages, "page")} to go`;
  if (troubled) return `${count(troubled, "attribute is", "attributes are")} not done`;
  return attributes.every(({ verdict }) => verdict === "done") ? "no more pages are needed" : "measuring the model";
}

/** What the teacher of words has brought, from the `seen` pictures. */
export function wordsGain(attributes, seen) {
  const measured = attributes.filter((attribute) => attribute.words_alone !== null);
  const pictures = measured.reduce((total, { random }) => total + random, 0);
  const mean = (name) => measured.reduce((total, attribute) => total + attribute[name] * attribute.random, 0) / pictures;
  const start = `The teacher of words has seen ${count(seen, "picture")}`;
  if (!pictures) return `${start}. An attribute's first page has its guesses; the second measures them.`;
  const points = Math.round(100 * mean("words_gain"));
  const gain = points > 0 ? `they add ${count(points, "point")}` : "they add nothing now";
  return `${start}. On ${count(pictures, "random answer")}, words alone are right for ${percent(mean("words_alone"))}. Beside your answers, ${gain}.`;
}
