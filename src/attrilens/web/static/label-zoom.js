// One picture of the page, large, beside a form with all of its attributes.
import { call, pictureUrl } from "/api.js";
import { $, fill, h, openDialog } from "/dom.js";
import { numberBox } from "/kinds.js";
import { choiceOf, choicesOf, focus, give, holds, picked, textOf } from "/label-page.js";

const [dialog, lens, surroundings] = [$("#zoom"), $("#lens"), $("#surroundings")];

function row(attribute, read, write) {
  const box = attribute.kind === "number" && numberBox(attribute.name, read(), (value) => value !== undefined && pick(value));
  const choices = [...choicesOf(attribute), null];
  const paint = () => pills.forEach((pill, place) => (pill.ariaPressed = holds(read(), choices[place])));
  const pick = (choice) => write(picked(attribute.kind, read(), choice)).then(paint);
  const pills = choices.map((choice) => h("button.pill", { onclick: () => pick(choice) }, textOf(choice)));
  paint();
  const element = h("div.values", { role: "group", "aria-label": attribute.name },
    h("span.name", {}, attribute.name), h("div.chips", {}, box, pills));
  return { element, pick };
}

/**
 * Open the picture at `place`. The page's own attribute is saved with the page. The others are
 * saved at once, and show no guesses, since the picture may yet be drawn to measure them.
 */
export async function zoom(draft, place, attributes, who, saved) {
  const { page } = draft;
  const { key, id, name, box } = page.pictures[place];
  const report = openDialog(dialog);
  const step = (by) => page.pictures[place + by] && zoom(draft, place + by, attributes, who, saved);
  const showPicture = () => ($("img", lens).src = pictureUrl(id, 1600, surroundings.ariaPressed === "true" ? null : box));
  const own = row({ ...page, name: page.attribute }, () => draft.values[key], async (value) => give([place], () => value));
  fill($("#zoom-name"), name);
  fill($("#form > div"), own.element);
  lens.classList.remove("closer");
  surroundings.hidden = !box;
  surroundings.onclick = () => {
    surroundings.ariaPressed = surroundings.ariaPressed !== "true";
    showPicture();
  };
  showPicture();
  for (const button of dialog.querySelectorAll("[data-step]")) button.onclick = () => step(Number(button.dataset.step));
  dialog.onclose = () => focus(place);
  dialog.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
    const choice = choiceOf(event.key);
    if (choice !== undefined) own.pick(choice);
    else if (event.key.toLowerCase() === "z") dialog.close();
    else if (["ArrowLeft", "ArrowRight"].includes(event.key)) step(event.key === "ArrowLeft" ? -1 : 1);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  if (!dialog.contains(document.activeElement)) $(".close", dialog).focus();

  const found = await call(`label/row?${new URLSearchParams({ key })}`).catch((error) => void report(error));
  if (!found || !own.element.isConnected) return;
  const values = new Map(Object.entries(found.values));
  const write = (attribute) => (value) =>
    call("label/answers", { attribute, values: { [key]: value }, overwrite: true, ...who }).then(() => {
      values.set(attribute, value);
      report();
      saved();
    }, report);
  const others = attributes.filter((attribute) => attribute.name !== page.attribute);
  $("#form > div").append(...others.map((other) => row(other, () => values.get(other.name), write(other.name)).element));
}

lens.addEventListener("click", (event) => {
  const { left, top, width, height } = lens.getBoundingClientRect();
  lens.classList.toggle("closer");
  lens.scrollTo(
    ((event.clientX - left) / width) * lens.scrollWidth - width / 2,
    ((event.clientY - top) / height) * lens.scrollHeight - height / 2,
  );
});
