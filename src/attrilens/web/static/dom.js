// Building the page. Text only ever enters it as text nodes, so a name cannot become markup.
export const $ = (selector, within = document) => within.querySelector(selector);

/** An element such as h("p.muted", { title }, "text"). Attributes named onclick and so on listen. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (tag === "button") element.type = "button";
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children, passing over those that are false, null or empty. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter(Boolean));
  return element;
}

export const go = (view) => dispatchEvent(new CustomEvent("go", { detail: view }));

const DOUBLE_CLICK_MS = 400;

/** A listener for clicks that passes over the second of a double click, or of a double tap. */
export function once(listener) {
  let last = -Infinity;
  return (event) => {
    const soon = event.timeStamp - last < DOUBLE_CLICK_MS;
    last = event.timeStamp;
    if (event.detail === 0 || (event.detail === 1 && !soon)) listener(event);
  };
}

/** Set the share, from 0 to 1, that an element's bar shows. */
export function share(element, value) {
  element.style.setProperty("--share", value);
  return element;
}

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export function percent(p) {
  if (p > 0 && p < 0.005) return "<1%";
  return p < 1 && p >= 0.995 ? ">99%" : `${Math.round(100 * p)}%`;
}

/** Make the buttons in `group` one stop for the Tab key, with the arrow keys moving among them. */
export function roving(group) {
  const buttons = () => [...group.querySelectorAll("button")];
  const rest = (on) => buttons().forEach((button) => (button.tabIndex = button === on ? 0 : -1));
  new MutationObserver(() => rest(buttons().find((b) => b === document.activeElement) ?? buttons()[0]))
    .observe(group, { childList: true });
  group.addEventListener("focusin", (event) => event.target.matches("button") && rest(event.target));
  group.addEventListener("keydown", (event) => {
    const all = buttons();
    const at = all.indexOf(event.target);
    if (at < 0) return;
    const [x, y] = ["left", "top"].map((side) => (element) => element.getBoundingClientRect()[side]);
    const [left, top] = [x(event.target), y(event.target)];
    const nearestInLine = (others) =>
      others
        .filter((other) => y(other) === y(others[0]))
        .sort((a, b) => Math.abs(x(a) - left) - Math.abs(x(b) - left))[0];
    const next = {
      ArrowLeft: () => all[at - 1],
      ArrowRight: () => all[at + 1],
      ArrowUp: () => nearestInLine(all.filter((other) => y(other) < top).reverse()),
      ArrowDown: () => nearestInLine(all.filter((other) => y(other) > top)),
      Home: () => all[0],
      End: () => all.at(-1),
    }[event.key]?.();
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

/** Show a list's rows, and a box that filters them by their `data-name` if they are many. */
export function filteredList(card, rows) {
  const [input, list] = [$(".filter", card), $(".list", card)];
  input.hidden = rows.length <= 16;
  input.oninput = () => {
    const wanted = input.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
  };
  input.oninput();
  fill(list, rows);
}

/** Open a dialog, and return a function that shows an error in it, or takes the last one away. */
export function openDialog(dialog) {
  const report = (error) => (fill($(".dialog-problem", dialog), error?.message).hidden = !error);
  report();
  $(".close", dialog).onclick = () => dialog.close();
  if (!dialog.open) dialog.showModal();
  return report;
}

/** Show how a background task is doing, or nothing once it is done and has no notes. */
export function showTask(element, task, title) {
  const busy = ["waiting", "running"].includes(task.state);
  const numbers = task.total > 2 && `${task.done.toLocaleString("en")} of ${task.total.toLocaleString("en")}`;
  const lines = [task.error, ...task.notes].filter(Boolean);
  element.hidden = !busy && !lines.length;
  fill(
    element,
    busy && h("p.small", {},
      h("span", {}, title),
      h("progress", { "aria-label": title, max: task.total || 1, value: numbers ? task.done : null }),
      h("span.muted", {}, task.stage, numbers && `: ${numbers}`)),
    lines.length && h("div.notice", {}, lines.map((line) => h("p", {}, line))),
  );
}
