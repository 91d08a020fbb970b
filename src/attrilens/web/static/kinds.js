// What the kinds of attribute have in common.
import { h } from "/dom.js";

/** Whether exactly one of an attribute's named values is true. */
export const isChoice = (kind) => kind === "choice" || kind === "grades";

export const numeral = (number) => number.toLocaleString("en", { maximumSignificantDigits: Math.abs(number) < 1000 ? 4 : 15 });

/** A box for a number. `changed` is called with it, or with undefined if the box has none. */
export function numberBox(label, value, changed, event = "onchange") {
  const read = () => changed(Number.isFinite(box.valueAsNumber) ? box.valueAsNumber : undefined);
  const box = h("input.number", { type: "number", step: "any", "aria-label": label, [event]: read });
  box.value = value ?? "";
  return box;
}
