// The mark on attributes that rest on their words alone.
import { h } from "/dom.js";

let guessed = new Set();

export function setGuessed(columns) {
  guessed = new Set(columns);
}

export const guessMark = (columns) =>
  columns.some((column) => guessed.has(column)) &&
  h("small.guessed.muted", { title: "A guess from its name: it has too few labels" }, " (guess)");
