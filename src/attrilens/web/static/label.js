// Labelling: which page shows, and sending its answers. The page itself is in label-page.js.
import { call, complain, latest } from "/api.js";
import { $, fill, go, h } from "/dom.js";
import * as attributes from "/label-attributes.js";
import * as grid from "/label-page.js";
import { zoom } from "/label-zoom.js";

const RETRY_MS = 500;
let model;
let busy = false;
let timer;
// What this tab is doing, which a reload keeps: what it stays on, the ids of its saved pages, and
// the pages that were undone on the way back, each with its answers.
let place = { stay: {}, saved: [], ahead: [], draft: null };

const keep = () => sessionStorage.setItem(`labelling ${model.table}`, JSON.stringify(place));

function tell(notes) {
  if (!notes.length) return;
  fill($("#label-notes div"), notes.map((note) => h("p", {}, note)));
  $("#label-notes").hidden = false;
}

const refreshAttributes = latest(
  () => call("label/progress"),
  (progress) => {
    tell([...progress.notes, progress.unsaved].filter(Boolean));
    attributes.show(progress.attributes, place.stay.attribute);
    follow(progress.attributes);
  },
);

/** Keep the page in step with attributes that were added or changed, here or elsewhere. */
function follow(list) {
  const own = (name) => list.find((attribute) => attribute.name === name);
  if (place.stay.attribute && !own(place.stay.attribute)) place.stay = {};
  const page = place.draft?.page;
  const fits = (page) => own(page.attribute)?.kind === page.kind && page.values.every((v) => own(page.attribute).values.includes(v));
  place.ahead = place.ahead.filter((draft) => fits(draft.page));
  if (!list.length) {
    display(null);
    grid.invite(model);
  } else if (!page || !fits(page)) {
    if (!busy) exclusively(turn);
  } else if (own(page.attribute).values.length > page.values.length || !grid.isShowing(place.draft)) {
    page.values = own(page.attribute).values;
    display(place.draft);
  }
}

function display(draft) {
  place.draft = draft;
  keep();
  const { attribute, query } = place.stay;
  $("#leave").hidden = !attribute;
  $("#leave").textContent = `Leave ${query ? "the search" : attribute}`;
  if (draft) grid.show(draft, { changed: keep, zoom: (at) => zoom(draft, at, attributes.list(), refreshAttributes) });
}

async function turn() {
  clearTimeout(timer);
  if (place.ahead.length) return display(place.ahead.pop());
  const { page, waiting, notes } = await call("label/page", place.stay);
  tell(notes);
  display(page && grid.draftOf(page));
  if (page) return;
  if (waiting) {
    grid.say("One moment", "The first pictures are being read.");
    timer = setTimeout(refresh, RETRY_MS);
  } else if (place.stay.attribute) grid.say("Nothing left here", "Every one of these pictures has this answer.");
  else grid.say("Nothing left to ask", "Every picture has its answers. The class is asked about once it has two values.");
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
  const answers = { attribute: page.attribute, random: page.random, values };
  const { id, notes } = await call("label/answers", answers).catch((error) => {
    refreshAttributes();
    throw error;
  });
  tell(notes);
  if (id) place.saved.push(id);
  display(null);
  grid.say("Saved", "");
  await turn();
  refreshAttributes();
});

const undo = () => exclusively(async () => {
  const { page, notes } = await call("label/undo", { id: place.saved.at(-1) ?? null });
  place.saved.pop();
  tell(notes);
  if (!page) throw new Error("There is no page to undo. Pages from before a renaming stay as they are.");
  if (place.draft?.touched) place.ahead.push(place.draft);
  display(grid.draftOf(page, true));
  refreshAttributes();
});

function stay(wanted) {
  if (place.draft?.touched && !confirm("Leave this page without saving its answers?")) return;
  place.stay = wanted;
  place.ahead = [];
  exclusively(turn).then(refreshAttributes);
}

export const refresh = refreshAttributes;

export function setModel(next) {
  if (!model && next.labelling) place = JSON.parse(sessionStorage.getItem(`labelling ${next.table}`)) ?? place;
  model = next;
}

attributes.connect({
  changed: refreshAttributes,
  tell,
  choose: (attribute) => stay(attribute === place.stay.attribute && !place.stay.query ? {} : { attribute }),
  table: () => model.table,
});
addEventListener("stay", ({ detail }) => {
  go("label");
  stay(detail);
});
$("#next").addEventListener("click", save);
$("#back").addEventListener("click", undo);
$("#leave").addEventListener("click", () => stay({}));
$("#label-notes button").addEventListener("click", () => ($("#label-notes").hidden = true));
addEventListener("keydown", (event) => {
  if ($("#label").hidden || $("dialog[open]") || event.altKey || event.target.matches("input, select")) return;
  const elsewhere = event.target.matches("a, summary, button") && !event.target.closest("#tiles, #palette");
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey ? key === "z" : key === "u") {
    if (!event.repeat) undo();
  } else if (key === "enter" && !elsewhere) {
    if (!event.repeat) save();
  } else if (event.ctrlKey || event.metaKey || busy || !grid.press(event.key)) return;
  event.preventDefault();
});
