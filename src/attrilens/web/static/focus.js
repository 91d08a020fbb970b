// Keeping the keyboard's place when the control that has the focus is replaced, hidden or disabled.

// The control that last had the focus, and the elements that were around it, the nearest first.
let last = null;

const isUsable = (element) => element.checkVisibility() && !element.disabled;
const nameOf = (element) =>
  [element.closest("[data-name]")?.dataset.name, element.ariaLabel ?? (element.title || element.textContent)].join("\n");

/** Give the focus to any element, without making it a stop for the Tab key. */
export function focusOn(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** The control that took another's place, or else the nearest heading, where a second Enter does no harm. */
function successor({ element, name, around }) {
  const alike = around.find((part) => part.isConnected).querySelectorAll(element.localName);
  const twins = [...alike].filter((other) => isUsable(other) && nameOf(other) === name);
  if (twins.length === 1) return twins[0];
  const shown = around.filter(isUsable);
  return shown.flatMap((part) => [...part.querySelectorAll("h2")]).find(isUsable) ?? shown[0];
}

addEventListener("focusin", ({ target }) => {
  const around = [];
  for (let part = target.parentElement; part; part = part.parentElement) around.push(part);
  last = { element: target, name: nameOf(target), around };
});
// A click on nothing gives the focus up on purpose.
addEventListener("focusout", () => setTimeout(() => document.activeElement === document.body && (last = null)));

new MutationObserver(() => {
  if (!last || (document.activeElement !== document.body && isUsable(document.activeElement))) return;
  focusOn(isUsable(last.element) ? last.element : successor(last));
}).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "disabled", "open"] });
