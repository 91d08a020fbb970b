// Labelling: which page shows, and sending its answers. The page itself is in label-page.js.
import { markHits } from "/answer-marks.js";
import * as answerGrid from "/answers.js";
import { call, complain, latest } from "/api.js";
import { $, fill, go, h } from "/dom.js";
import * as attributes from "/label-attributes.js";
import * as grid from "/label-page.js";
import { zoom } from "/label-zoom.js";
import * as team from "/team.js";

const RETRY_MS = 500;
let model;
let busy = false;
let timer;
// What this tab is doing, which a reload keeps: the name under which the log knows its pages, what
// it stays on, and the pages that were begun and left, each with its answers.
let place = { session: crypto.getRandomValues(new Uint32Array(2)).join("-"), stay: {}, ahead: [], draft: null };

const keep = () => sessionStorage.setItem(`labelling ${model.table}`, JSON.stringify(place));

function tell(notes) {
  if (!notes.length) return;
  fill($("#label-notes div"), notes.map((note) => h("p", {}, note)));
  $("#label-notes").hidden = false;
}

const refreshAttributes = latest(
  () => Promise.all([call("label/progress"), team.load()]),
  ([progress, labellers]) => {
    tell(progress.notes);
    if (progress.unsaved) dispatchEvent(new Event("unsaved"));
    team.show(labellers);
    attributes.show(progress.attributes, place.stay.attribute, progress);
    $("#redo").hidden = !labellers.undone;
    $("#redo").textContent = labellers.undone > 1 ? `Redo page (${labellers.undone})` : "Redo page";
    follow(progress.attributes).catch(complain);
  },
);

/** Give a draft the present names of its attribute and values. False if it is no longer asked. */
async function rename(draft, list) {
  const { page } = draft;
  const same = ({ name, kind, values }) => JSON.stringify([name, kind, values]) === JSON.stringify([page.attribute, page.kind, page.values]);
  if (list.some(same)) return true;
  const names = await call("label/names", { attribute: page.attribute, revision: page.revision ?? "" });
  if (names?.kind !== page.kind) return false;
  const renamed = new Map(Object.entries(names.renamed));
  const now = (value) => {
    if (Array.isArray(value)) return [...new Set(value.map(now).filter(Boolean))];
    return typeof value === "string" ? renamed.get(value) : value;
  };
  if (place.stay.attribute === page.attribute) place.stay.attribute = names.attribute;
  Object.assign(page, { attribute: names.attribute, values: names.values, revision: names.revision });
  for (const picture of page.pictures) picture.guess = now(picture.guess) ?? null;
  draft.values = Object.fromEntries(Object.entries(draft.values).map(([key, value]) => [key, now(value)]));
  if (draft === place.draft) display(draft);
  return true;
}

/** Keep the pages in step with attributes that were added or changed, here or elsewhere. */
async function follow(list) {
  for (const draft of [place.draft, ...place.ahead].filter(Boolean)) {
    if (await rename(draft, list)) continue;
    place.ahead = place.ahead.filter((other) => other !== draft);
    if (draft === place.draft) display(null);
  }
  if (!list.some(({ name }) => name === place.stay.attribute)) place.stay = {};
  if (!list.length) {
    display(null);
    grid.invite(model);
  } else if (!place.draft) {
    if (!busy) exclusively(turn);
  } else if (!grid.isShowing(place.draft)) display(place.draft);
}

function display(draft) {
  place.draft = draft;
  keep();
  const { attribute, query, random } = place.stay;
  $("#leave").hidden = !attribute;
  $("#leave").textContent = `Leave ${query ? "the search" : random ? "random pages" : attribute}`;
  if (!draft) return;
  const changed = () => {
    keep();
    team.hold(draft.page);
  };
  team.hold(draft.page);
  grid.show(draft, { changed, zoom: (at) => zoom(draft, at, attributes.list(), team.who(), refreshAttributes) });
}

async function turn() {
  clearTimeout(timer);
  const { attribute, query } = place.stay;
  const begun = query ? -1 : place.ahead.findLastIndex(({ page }) => !attribute || page.attribute === attribute);
  if (begun >= 0) return display(place.ahead.splice(begun, 1)[0]);
  const { page, waiting, notes } = await call("label/page", { ...place.stay, ...team.who() });
  tell(notes);
  if (page) team.hold(page, true);
  display(page && grid.draftOf(page));
  if (page) return;
  if (waiting) {
    grid.say("One moment", "The first pictures are being read.");
    timer = setTimeout(refresh, RETRY_MS);
  } else if (place.stay.random) grid.say("Nothing left here", "No picture is left to draw at random. Add more to the folder.");
  else if (place.stay.attribute) grid.say("Nothing left here", "Every one of these pictures has this answer, or is on somebody's page.");
  else grid.say("Nothing left to ask", "Every picture has its answers, or is on somebody's page. The class is asked about once it has two values.");
}

/** Run one action at a time, so that a second press cannot send a page twice. */
async function exclusively(action) {
  if (busy) return;
  $("#page").ariaBusy = busy = true;
  try {
    await action();
    complain();
  } catch (error) {
    complain(error);
  }
  $("#page").ariaBusy = busy = false;
}

const save = () => exclusively(async () => {
  if (!place.draft || !grid.isReady()) return;
  const { page, values } = place.draft;
  const { attribute, random, chosen, undone, corrects, revision } = page;
  const guesses = Object.fromEntries(page.pictures.map(({ key, guess }) => [key, guess]));
  const answers = { attribute, random, chosen, undone, corrects, revision, guesses, values, ...team.who() };
  const { notes } = await call("label/answers", answers).catch((error) => {
    refreshAttributes();
    throw error;
  });
  tell(notes);
  display(null);
  grid.say("Saved", "");
  await turn();
  refreshAttributes();
});

/** Leave the page in hand. One that has been worked on comes back later. */
function setAside() {
  if (place.draft?.touched) place.ahead.push(place.draft);
  display(null);
}

const undo = () => exclusively(async () => {
  const { page, notes } = await call("label/undo", team.who());
  tell(notes);
  if (!page) throw new Error("There is no page to undo.");
  setAside();
  display(grid.draftOf(page));
  refreshAttributes();
});

const redo = () => exclusively(async () => {
  if (place.draft?.page.undone && place.draft.touched && !confirm("Redo the page as it was, without your changes to it?")) return;
  const { attribute, keys, notes } = await call("label/redo", team.who());
  tell(notes);
  if (!attribute) throw new Error("There is no page to redo.");
  setAside();
  place.ahead = place.ahead.filter(({ page }) => page.attribute !== attribute || !page.pictures.every(({ key }) => keys.includes(key)));
  await turn();
  refreshAttributes();
});

const stay = (wanted) => exclusively(async () => {
  setAside();
  place.stay = wanted;
  await turn();
}).then(refreshAttributes);

export const refresh = refreshAttributes;

export function setModel(next) {
  if (!model && next.labelling) place = { ...place, ...JSON.parse(sessionStorage.getItem(`labelling ${next.table}`)) };
  model = next;
  team.connect(place.session, { changed: refreshAttributes, look: (wanted) => answerGrid.open({ attribute: place.draft?.page.attribute, ...wanted }) });
}

attributes.connect({
  changed: refreshAttributes,
  tell,
  added: () => (place.draft ? grid.focus(undefined, { preventScroll: true }) : $("#question").focus({ preventScroll: true })),
  choose: (attribute) => stay(attribute === place.stay.attribute && !place.stay.query ? {} : { attribute }),
  table: () => model.table,
  beside: team.beside,
});
answerGrid.connect({
  attributes: attributes.list,
  changed: (notes) => {
    tell(notes);
    refreshAttributes();
  },
});
addEventListener("hits", ({ detail }) => model.labelling && markHits(detail));
addEventListener("stay", ({ detail }) => {
  go("label");
  stay(detail);
});
// The teacher of words has its first guesses, which the page in hand lacks.
addEventListener("renew", () => {
  if (place.draft?.touched || place.draft?.page.undone || $("dialog[open]")) return;
  exclusively(async () => {
    display(null);
    await turn();
  });
});
$("#next").addEventListener("click", save);
$("#back").addEventListener("click", undo);
$("#redo").addEventListener("click", redo);
$("#leave").addEventListener("click", () => stay({}));
$("#label-notes button").addEventListener("click", () => ($("#label-notes").hidden = true));
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("#tiles input") && !event.repeat && !grid.nextBox(event.target)) save();
  if ($("#label").hidden || $("dialog[open]") || event.altKey || event.target.matches("input, select")) return;
  const elsewhere = event.target.matches("a, summary, button") && !event.target.closest("#tiles, #palette");
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey ? key === "z" : key === "u") {
    if (!event.repeat) (event.shiftKey ? redo : undo)();
  } else if (key === "enter" && !elsewhere) {
    if (!event.repeat) save();
  } else if (event.ctrlKey || event.metaKey || busy || !grid.press(event.key)) return;
  event.preventDefault();
});
