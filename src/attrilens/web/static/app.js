// The frame around the views: which one shows, and what the server knows now.
import { call, complain } from "/api.js";
import * as boxes from "/boxes.js";
import * as describe from "/describe.js";
import { $, count, fill, showTask } from "/dom.js";
import * as explain from "/explain.js";
import "/focus.js";
import { setGuessed } from "/guesses.js";
import * as label from "/label.js";
import * as review from "/review.js";
import * as search from "/search.js";
import * as teacher from "/teacher.js";

// Each view has setModel(model), and refresh() for when it comes into sight or the folder grows.
const views = new Map(Object.entries({ boxes, label, explain, describe, search, review }));
let known = {};
let timer;
// These teach the model, so they work without one. Not every app offers them.
const TEACHING = ["boxes", "label"];
const tab = (name) => $(`nav [href="#${name}"]`);

function current() {
  const offered = [...views.keys()].filter((name) => !tab(name).hidden);
  return offered.find((name) => `#${name}` === location.hash) ?? offered[0];
}

const scrolled = new Map();
let inSight;

function show() {
  if (inSight !== current()) scrolled.set(inSight, scrollY);
  const usable = known.model && (known.model.trained || TEACHING.includes(current()));
  for (const name of views.keys()) {
    $(`#${name}`).hidden = !usable || name !== current();
    tab(name).ariaCurrent = name === current() ? "page" : null;
  }
  $("#untrained").hidden = usable || !known.model;
  if (inSight !== (inSight = current())) scrollTo(0, scrolled.get(inSight) ?? 0);
  if (usable) views.get(current()).refresh();
}

function route() {
  show();
  // The other views should know the latest answers. If saving fails, the status says why.
  if (known.model?.labelling && !TEACHING.includes(current())) call("label/model", {}).then(update, update);
}

async function poll() {
  const status = await call("status");
  const model = status.revision === known.revision ? known.model : await call("model");
  if (!known.model) tab("boxes").hidden = !(await boxes.isOffered(model));
  const changed = model !== known.model || status.pictures !== known.pictures;
  if (model !== known.model) {
    document.title = `${model.name} · attrilens`;
    tab("label").hidden = !model.labelling;
    setGuessed(model.guessed);
    if (model.folder) teacher.refresh();
    for (const view of model.trained ? views.values() : [boxes, label]) view.setModel(model);
  }
  known = { ...status, model };
  const facts = [model.labelling ? model.table : model.name];
  if (model.classes.length) facts.push(count(model.classes.length, "class", "classes"));
  // Where boxes are drawn, the status counts the objects.
  if (model.folder && tab("boxes").hidden) facts.push(count(status.pictures, "picture"));
  $("#about").textContent = facts.join(" · ");
  showTask($("#scan"), status.scan, model.folder ? "Reading the folder" : "Starting");
  if (status.unsaved !== ($("#unsaved").textContent || null)) fill($("#unsaved"), status.unsaved).hidden = !status.unsaved;
  if (changed) show();
  clearTimeout(timer);
  if (status.unsaved || ["waiting", "running"].includes(status.scan.state)) timer = setTimeout(update, 500);
}

const update = () => poll().catch(complain);

$("#problem button").addEventListener("click", () => complain());
$("nav").addEventListener("click", (event) => {
  if (!event.target.hash || event.ctrlKey || event.metaKey) return;
  // Following the link itself would scroll to the view and take the focus out of the tabs.
  event.preventDefault();
  history.pushState(null, "", event.target.hash);
  complain();
  route();
});
history.scrollRestoration = "manual";
addEventListener("popstate", route);
addEventListener("go", ({ detail: view }) => {
  if (view === current()) return;
  history.pushState(null, "", `#${view}`);
  route();
});
// The model may have been changed from the command line while the user was away.
addEventListener("focus", update);
for (const kind of ["saved", "unsaved"]) addEventListener(kind, update);
update().then(route);
