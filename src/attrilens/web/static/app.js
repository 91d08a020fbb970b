// The frame around the four views: which one shows, and what the server knows now.
import { call, complain } from "/api.js";
import * as describe from "/describe.js";
import { $, count, showTask } from "/dom.js";
import * as explain from "/explain.js";
import * as review from "/review.js";
import * as search from "/search.js";

// Each view has setModel(model), and refresh() for when it comes into sight or the folder grows.
const views = new Map(Object.entries({ explain, describe, search, review }));
const current = () => (views.has(location.hash.slice(1)) ? location.hash.slice(1) : "explain");
let known = {};
let timer;

function route() {
  for (const name of views.keys()) {
    $(`#${name}`).hidden = name !== current();
    $(`nav [href="#${name}"]`).ariaCurrent = name === current() ? "page" : null;
  }
  if (known.revision) views.get(current()).refresh();
}

async function poll() {
  const status = await call("status");
  const model = status.revision === known.revision ? known.model : await call("model");
  const changed = model !== known.model || status.pictures !== known.pictures;
  if (model !== known.model) {
    document.title = `${model.name} · attrilens`;
    for (const view of views.values()) view.setModel(model);
  }
  known = { ...status, model };
  const facts = [model.name, count(model.classes.length, "class", "classes")];
  if (model.folder) facts.push(count(status.pictures, "picture"));
  $("#about").textContent = facts.join(" · ");
  showTask($("#scan"), status.scan, model.folder ? "Reading the folder" : "Starting");
  if (changed) views.get(current()).refresh();
  clearTimeout(timer);
  if (["waiting", "running"].includes(status.scan.state)) timer = setTimeout(update, 500);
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
addEventListener("hashchange", route);
// The model may have been changed from the command line while the user was away.
addEventListener("focus", update);
addEventListener("saved", update);
route();
update();
