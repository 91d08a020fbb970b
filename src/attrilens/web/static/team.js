// The labellers: who this one is, the page that they have in hand, and how well all agree.
import { call } from "/api.js";
import { $, count, fill, h, percent } from "/dom.js";
import { numeral } from "/kinds.js";

const HOLD_EVERY_MS = 60_000;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;
let labeller = localStorage.getItem("labeller") ?? "";
let session = "";
let state = null;
let held = { page: null, at: 0 };
let hooks;

/** What a request needs to say whose it is. */
export const who = () => ({ labeller, session });
export const names = () => state?.labellers.map(({ name }) => name).filter(Boolean) ?? [];
export const load = () => call("label/team", who());

export function connect(tab, callbacks) {
  [session, hooks] = [tab, callbacks];
}

/** Keep a page from the others. A page that was just `dealt` is held already. */
export function hold(page, dealt = false) {
  if (page === held.page && performance.now() - held.at < HOLD_EVERY_MS) return;
  held = { page, at: performance.now() };
  if (dealt || page.corrects) return;
  const { attribute, revision, pictures } = page;
  // If this fails, the worst is that a colleague answers the same pictures, and both answers count.
  call("label/hold", { attribute, revision, keys: pictures.map(({ key }) => key), ...who() }).catch(() => {});
}

addEventListener("pagehide", () => {
  if (held.page) navigator.sendBeacon("/api/label/hold", new Blob([JSON.stringify(who())], { type: "application/json" }));
  held = { page: null, at: 0 };
});

/** People's agreement on an attribute, to stand beside the model's figure. */
export function beside(name) {
  const { agreement, pictures, alpha, difference } = state?.attributes.find((each) => each.name === name) ?? {};
  if (!pictures) return null;
  const title = `On ${count(pictures, "picture")} that two people answered. A model can hardly agree with people much more than they do with each other. Krippendorff's alpha is 1 for full agreement and 0 for that of chance.`;
  return h("span.small.muted.people", { title },
    difference === null ? ["People agree ", h("b", {}, percent(agreement))] : ["People differ by ", h("b", {}, numeral(difference))],
    ` on ${pictures}`, alpha !== null && `, α ${alpha.toFixed(2)}`);
}

function nameForm(button, saved) {
  const input = h("input", { type: "text", maxlength: 64, autocomplete: "nickname", required: "", pattern: ".*\\S.*" });
  const onsubmit = (event) => {
    event.preventDefault();
    localStorage.setItem("labeller", (labeller = input.value.trim()));
    saved?.();
    hooks.changed();
  };
  return h("form.name-form", { onsubmit }, h("label", {}, "Your name", input), h("input.button", { type: "submit", value: button }));
}

function askForName() {
  const dialog = h("dialog", { id: "naming", "aria-labelledby": "naming-title", oncancel: (event) => event.preventDefault() },
    h("h2", { id: "naming-title" }, "Who is labelling?"),
    h("p.small.muted", {}, "Your name goes with your answers. You get your own pages, and your own undo."),
    nameForm("Start", () => dialog.close()));
  dialog.addEventListener("close", () => (labeller ? dialog.remove() : dialog.showModal()));
  document.body.append(dialog);
  dialog.showModal();
}

function colleague({ name, answers, agreement }) {
  const figures = Object.entries(agreement);
  const pictures = figures.reduce((total, [, [, number]]) => total + number, 0);
  const agreed = figures.reduce((total, [, [share, number]]) => total + share * number, 0);
  const title = figures.map(([attribute, [share, number]]) => `${attribute}: ${percent(share)} of ${number}`).join("\n");
  return h("tr", { "data-name": name },
    h("th", { scope: "row" }, h("button.quiet.name", { title: "Look over their answers", onclick: () => hooks.look({ by: `name ${name}` }) }, name || "No name")),
    h("td", {}, answers.toLocaleString("en")),
    h("td", { title }, pictures ? `${percent(agreed / pictures)} of ${pictures}` : "–"));
}

const own = nameForm("Set");
const [settle, table] = [h("button.button", { id: "settle" }), h("table.small")];
const card = h("div.card", { id: "team", hidden: "" },
  h("div.actions", {}, h("button.button", { id: "look", onclick: () => hooks.look({}) }, "Look over answers"), settle),
  table, own);
$("#add-attribute").before(card);

export function show(next) {
  const first = !state;
  state = next;
  const unnamed = !labeller && !(state.labeller && LOOPBACK.test(location.hostname));
  if (first && unnamed && (state.shared || names().length > 1)) askForName();
  card.hidden = !state.attributes.length;
  const input = $("input", own);
  if (!own.contains(document.activeElement)) input.value = labeller || state.labeller;
  const disputed = state.attributes.filter((attribute) => attribute.disputed);
  const cells = disputed.reduce((total, attribute) => total + attribute.disputed, 0);
  fill(settle, `Settle ${count(cells, "disagreement")}`).hidden = !cells;
  settle.onclick = () => hooks.look({ attribute: disputed[0].name, by: "disputed" });
  table.hidden = state.labellers.length < 2 || !names().length;
  fill(table,
    h("thead", {}, h("tr", {}, ["Labeller", "Answers", "Agrees"].map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", {}, state.labellers.map(colleague)));
}

/** How many cells of an attribute wait to be settled. */
export const disputedIn = (name) => state?.attributes.find((each) => each.name === name)?.disputed ?? 0;
