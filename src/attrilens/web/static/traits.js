// A picture's attributes, as controls that correct them.
import { isChoice, numberBox, numeral } from "/kinds.js";
import { $, count, fill, filteredList, h, percent, share } from "/dom.js";
import { guessMark } from "/guesses.js";

const card = $("#traits");
let painters = [];

function flag(column, correct) {
  const [meter, chance] = [h("i.meter"), h("span.chance")];
  const onclick = () => correct([column], column, row.ariaChecked !== "true");
  const row = h("button.trait", { role: "switch", "aria-label": column, "data-name": column, "data-column": column, onclick },
    h("i.switch"), h("span.name", {}, column, guessMark([column])), meter, chance);
  painters.push((found) => {
    const { probability, present, corrected } = found.get(column);
    row.ariaChecked = present;
    row.classList.toggle("corrected", corrected);
    share(meter, probability);
    chance.textContent = corrected ? "yours" : percent(probability);
  });
  return row;
}

function choice({ name, values, columns }, correct) {
  const pills = columns.map((column, i) => {
    const chance = h("span.chance");
    const onclick = () => correct(columns, column, true);
    const pill = h("button.pill", { "aria-label": column, "data-column": column, onclick }, values[i], chance);
    painters.push((found) => {
      const { probability, present, corrected } = found.get(column);
      pill.ariaPressed = present;
      pill.classList.toggle("corrected", corrected && present);
      chance.textContent = corrected ? (present ? "yours" : "") : probability < 0.05 ? "" : percent(probability);
    });
    return pill;
  });
  return h("div.values", { role: "group", "aria-label": name, "data-name": columns.join(" ") },
    h("span.name", {}, name, guessMark(columns)), h("div.chips", {}, pills));
}

function number({ name }, correct) {
  let given;
  const range = h("span.muted.small");
  const box = numberBox(name, undefined, (value) => correct([given], (given = value === undefined ? undefined : `${name}=${value}`), true));
  painters.push((found, numbers) => {
    const [low, estimate, high] = numbers[name] ?? [];
    const { corrected } = found.get(name);
    box.value = estimate ?? "";
    range.textContent = corrected ? "yours" : estimate === undefined ? "" : `${numeral(low)} to ${numeral(high)}`;
  });
  return h("div.values", { "data-name": name }, h("span.name", {}, name), h("div.chips", {}, box, range));
}

/**
 * Lay out the attributes, the present ones first. They keep their places through corrections.
 * `correct` is called with the columns that exclude each other, one of them, and its new truth.
 */
export function listTraits(attributes, present, correct) {
  painters = [];
  const choices = attributes.filter(({ kind }) => isChoice(kind));
  const flags = attributes.flatMap(({ kind, columns }) => (isChoice(kind) || kind === "number" ? [] : columns));
  const numbers = attributes.filter(({ kind }) => kind === "number").map((attribute) => number(attribute, correct));
  flags.sort((a, b) => present.has(b) - present.has(a));
  filteredList(card, [...numbers, ...choices.map((a) => choice(a, correct)), ...flags.map((c) => flag(c, correct))]);
}

export function showTraits(answer, corrections) {
  const found = new Map(answer.attributes.map((row) => [row.attribute, row]));
  for (const paint of painters) paint(found, answer.numbers);
  card.hidden = answer.unfamiliar || !found.size;
  fill($("#undo"), `Undo ${count(corrections, "correction")}`).hidden = !corrections;
}
