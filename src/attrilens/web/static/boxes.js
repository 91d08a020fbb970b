// Boxing: which picture shows, and sending its boxes.
import { call, complain, latest } from "/api.js";
import * as editor from "/boxes-editor.js";
import { hideCross, press } from "/boxes-keys.js";
import { isDragging } from "/boxes-pointer.js";
import * as side from "/boxes-side.js";
import * as view from "/boxes-view.js";
import { $, count } from "/dom.js";
import * as team from "/team.js";

// A picture has to show this long before it can be accepted, so that a second press accepts nothing unseen.
const GLANCE_MS = 400;
const POLL_MS = 1500;
const HOLD_EVERY_MS = 120_000;
let model;
let progress = {};
let busy = false;
let shownAt = Infinity;
let heldAt = 0;
let timer;
// What a reload keeps: the picture in hand, and those that were begun and left, each with its boxes.
let place = { draft: null, ahead: [] };

const keep = () => sessionStorage.setItem(`boxing ${model.table}`, JSON.stringify(place));
const draftOf = (scene) => scene && { scene, objects: scene.objects, touched: false };

function hint({ state, proposed, undone }) {
  if (undone) return "These boxes were taken back. Save them again, or skip the picture.";
  if (state === "empty") return "This picture is marked as having no objects.";
  const adding = progress.has_finder ? "Click an object's centre, or drag around it." : "Drag a box around every object.";
  return proposed ? `Dashed boxes are the model's. ${adding}` : adding;
}

function describe() {
  const { scene, objects = [] } = place.draft ?? {};
  const proposed = objects.filter(({ score }) => score !== null).length;
  $("#easel").classList.toggle("idle", !scene);
  $("#scene-name").textContent = scene?.image ?? "No picture is left";
  $("#scene-hint").textContent = scene ? hint(scene) : `${progress.verdict === "finished" ? "" : "Those that you skipped come back in a new tab. "}Open one by its name, or go on to Teach.`;
  $("#scene-tally").textContent = scene && `${count(objects.length, "box", "boxes")}${proposed ? `, ${proposed} proposed` : ""}`;
  $("#save-scene span").textContent = !objects.length ? "Save as empty" : proposed ? "Accept and go on" : "Save and go on";
}

async function display(draft) {
  [place.draft, shownAt] = [draft, Infinity];
  keep();
  describe();
  if (!draft) return;
  const loading = view.show(draft.scene);
  editor.show(draft);
  hideCross();
  await loading;
  shownAt = performance.now();
  if (!document.activeElement.matches("input")) $("#viewport").focus({ preventScroll: true });
}

async function fetchScene(path, body) {
  const { scene, notes } = await call(`boxes/${path}`, { ...body, ...team.who() });
  side.tell(notes);
  return scene;
}

const turn = async () => display(place.ahead.pop() ?? draftOf(await fetchScene("scene")));

/** Run one action at a time, so that a second press cannot send a picture twice. */
async function exclusively(action) {
  if (busy) return;
  $("#easel").ariaBusy = busy = true;
  try {
    await editor.settled();
    await action();
    complain();
  } catch (error) {
    complain(error);
  }
  $("#easel").ariaBusy = busy = false;
  refreshProgress();
  side.listPictures();
}

/** Send the boxes as they are, or none. */
function save(isEmpty) {
  if (!place.draft || performance.now() - shownAt < GLANCE_MS || isDragging()) return;
  exclusively(async () => {
    const { scene: { image, saved, proposed, random, revision, objects: first }, objects } = place.draft;
    const proposals = proposed ? (saved.length ? [] : first) : null;
    side.tell((await call("boxes/answer", { image, objects: isEmpty ? [] : objects, saved, proposals, random, revision, ...team.who() })).notes);
    place.draft = null;
    keep();
    await turn();
  });
}

const skip = () => exclusively(async () => {
  if (!place.draft || (place.draft.touched && !confirm("Skip this picture, without your changes to it?"))) return;
  await call("boxes/skip", { image: place.draft.scene.image, ...team.who() });
  await turn();
});

/** Leave the picture in hand for another. One that has been worked on comes back later. */
function switchTo(draft) {
  if (place.draft?.touched) place.ahead.push(place.draft);
  place.ahead = place.ahead.filter(({ scene }) => scene.image !== draft.scene.image);
  return display(draft);
}

const open = (image) => exclusively(async () => {
  const begun = [...place.ahead, place.draft].find((draft) => draft?.touched && draft.scene.image === image);
  await switchTo(begun ?? draftOf(await fetchScene("scene", { image })));
  scrollTo(0, 0);
});

const undo = () => exclusively(async () => {
  const scene = await fetchScene("undo");
  if (!scene) throw new Error("There is no picture to undo.");
  await switchTo(draftOf(scene));
});

/** Once there is a finder, a picture that has not been begun gets its proposals. */
async function addProposals() {
  const { draft } = place;
  const isWaiting = () => draft === place.draft && !draft.touched && !busy && !isDragging();
  if (!draft || !isWaiting() || draft.scene.state !== "unseen" || draft.scene.proposed || draft.scene.undone) return;
  const scene = await fetchScene("scene", { image: draft.scene.image });
  if (isWaiting()) await display(draftOf({ ...scene, random: draft.scene.random }));
}

const refreshProgress = latest(() => call("boxes/progress"), (next) => {
  if (next.has_finder && !progress.has_finder) addProposals().catch(complain);
  progress = next;
  side.showProgress(progress);
  editor.setClasses(progress.classes);
  $("#viewport").classList.toggle("has-finder", progress.has_finder);
  if (place.draft || !busy) describe();
  clearTimeout(timer);
  timer = setTimeout(() => $("#boxes").hidden || refreshProgress(), (progress.is_training || !progress.has_finder ? 1 : 4) * POLL_MS);
});

export function refresh() {
  // On a shared app, this asks for the labeller's name.
  if (!progress.classes) team.load().then(team.show).catch(complain);
  if (shownAt === Infinity) exclusively(() => (place.draft ? display(place.draft) : turn()));
  else refreshProgress();
}

export function setModel(next) {
  if (!model) place = { ...place, ...JSON.parse(sessionStorage.getItem(`boxing ${next.table}`)) };
  model = next;
}

/** Whether the app was started to draw boxes. */
export const isOffered = async ({ labelling }) => {
  const first = labelling && (await call("boxes/progress"));
  if (first) side.tell(first.notes);
  return Boolean(first);
};

/** Keep a picture that takes long from the other labellers. */
function hold() {
  if (performance.now() - Math.max(heldAt, shownAt) < HOLD_EVERY_MS) return;
  heldAt = performance.now();
  fetchScene("scene", { image: place.draft.scene.image }).catch(complain);
}

editor.onChange(() => {
  hold();
  keep();
  describe();
});
side.connect({ open, refresh: refreshProgress });
$("#save-scene").addEventListener("click", () => save(false));
$("#empty-scene").addEventListener("click", () => save(true));
$("#skip-scene").addEventListener("click", skip);
$("#undo-scene").addEventListener("click", undo);
// After a click on a tool, Enter and Space are still about the picture.
$("#scene-tools").addEventListener("click", (event) => event.detail && $("#viewport").focus({ preventScroll: true }));
addEventListener("keydown", (event) => {
  if ($("#boxes").hidden || $("dialog[open]") || event.altKey || event.defaultPrevented || event.target.matches("input, select")) return;
  const key = event.key.toLowerCase();
  const action = { enter: () => save(false), e: () => save(true), s: skip, u: undo }[key];
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" || event.shiftKey || busy) return;
    editor.undo();
  } else if (event.target.matches("a, summary, button") && ["enter", " "].includes(key)) return;
  else if (action) event.repeat || action();
  else if (busy || !place.draft || !press(event)) return;
  event.preventDefault();
});
