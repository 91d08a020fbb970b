// A picture's class, and its lead over another taken apart.
import { $, fill, h, percent, share } from "/dom.js";
import { numeral } from "/kinds.js";

const [MOST_CLASSES, MOST_REASONS] = [3, 6];
const signed = (value) => `${value < -0.005 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
const sum = (rows) => rows.reduce((total, row) => total + row.contribution, 0);

function showReasons(answer) {
  const ranked = [...answer.attributes].sort((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const named = ranked.slice(0, MOST_REASONS).filter((row) => Math.abs(row.contribution) >= 0.005);
  const rest = ranked.slice(named.length);
  named.sort((a, b) => b.contribution - a.contribution);
  const phrase = ({ attribute, present }) => Object.hasOwn(answer.numbers, attribute)
    ? `${attribute} about ${numeral(answer.numbers[attribute][1])}`
    : `${present ? "" : "not "}${attribute}${answer.guessed.includes(attribute) ? " (guess)" : ""}`;
  const parts = named.map((row) => [phrase(row), row.contribution]);
  if (rest.length) parts.push(["Other attributes", sum(rest), "The sum of the smaller parts"]);
  parts.push(["Not through attributes", answer.other, "The picture's direct likeness to each class, and how common each is"]);

  const values = parts.map(([, value]) => value);
  const [low, high] = [Math.min(0, ...values), Math.max(0.01, ...values)];
  fill($("#why tbody"), parts.map(([name, value, help]) => {
    const bar = share(h(value < 0 ? "i.against" : "i"), Math.abs(value) / (high - low));
    const track = h("div.track", {}, bar);
    track.style.setProperty("--zero", -low / (high - low));
    return h(help ? "tr.remainder" : "tr", { title: help ?? name },
      h("th", { scope: "row" }, name.split(/(?<==)/).map((piece) => [piece, h("wbr")])), h("td", {}, track), h("td", {}, signed(value)));
  }));
  fill($("#why tfoot"), h("tr", {},
    h("th", { scope: "row", colspan: 2 }, "Lead, in log-odds"), h("td", {}, signed(answer.margin))));
}

/** Show an answer. `before` is the class that it had without the user's corrections. */
export function showVerdict(answer, before, added) {
  const { predicted, runner_up: rival } = answer;
  $("#verdict").hidden = predicted === null;
  $("#class-above").textContent = $("#class-now").textContent = predicted && `Class: ${predicted}`;
  if (predicted === null) return;
  // An object puts names that are numbers first, whatever their order was.
  const ranked = Object.entries(answer.classes).sort((a, b) => b[1] - a[1]);
  fill($("#predicted"),
    h("b", {}, predicted),
    before !== predicted && h("span.chip.changed", {}, `was ${before}`),
    added.includes(predicted) && h("span.chip", { title: "It had no training rows" }, "added class"));
  fill($("#chances"), ranked.slice(0, MOST_CLASSES).map(([name, p]) =>
    h("li", {}, h("span.name", {}, name), share(h("i.meter"), p), h("span.chance", {}, percent(p)))));

  $("#why").hidden = rival === null;
  $("#why-title").textContent = `Why ${predicted} and not`;
  const others = ranked.filter(([name]) => name !== predicted);
  fill($("#against"), others.map(([name]) => new Option(name, name, false, name === rival)));
  showReasons(answer);

  const line = (title, names) =>
    names.length && h("p.chips", {}, h("span.muted", {}, title), names.map((name) => h("span.chip", {}, name)));
  fill($("#unusual"), line("Usual, but missing", answer.missing), line("Rare in this class", answer.unexpected));
}
