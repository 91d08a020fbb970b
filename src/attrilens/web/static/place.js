// What a view was showing, kept through a reload of this tab.

/** Bring back what `read` gave for a view when the page was last left. */
export function keepPlace(view, read) {
  addEventListener("pagehide", () => sessionStorage.setItem(`place ${view}`, JSON.stringify(read())));
  return JSON.parse(sessionStorage.getItem(`place ${view}`)) ?? {};
}
