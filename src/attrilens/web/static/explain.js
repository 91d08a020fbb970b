// The first view: one picture, its attributes, its class and why.
import { call, complain, latest, pictureUrl } from "/api.js";
import { onBox, showBox } from "/box.js";
import { $, fill, go, h, roving } from "/dom.js";
import { showHits } from "/gallery.js";
import { mapPicture } from "/heat.js";
import { showObjects } from "/objects.js";
import { keepPlace } from "/place.js";
import { listTraits, showTraits } from "/traits.js";
import { showVerdict } from "/verdict.js";

const SAMPLES = 10;
let model;
// What is asked about: a name, a box, and the id of a picture or a file that is still to be sent.
// Its `plain` answer, without corrections, is kept as the thing that they are corrections of.
// It holds those `corrections` too, and the class to compare with, `against`.
// With a model that finds objects it has their `scene`, and is about the surest unless `whole`.
let subject = null;
let shown = null;
let offset = 0;
let earlier = keepPlace("explain", () => shown && { id: shown.id, name: shown.name, box: shown.box, whole: shown.whole });

const ask = latest(
  async () => {
    const asked = subject;
    const { corrections, against } = asked;
    $("#reading").hidden = Boolean(asked.plain);
    if (model.finds && !asked.scene) {
      asked.scene = await (asked.id ? call(`pictures/${asked.id}/objects?describe=false`) : call("find", formOf(asked.file, { describe: false })));
      asked.id = asked.scene.picture;
      if (!asked.whole) asked.box ??= asked.scene.objects[0]?.box ?? null;
    }
    if (!asked.plain) {
      asked.plain = await (asked.id ? call("explain", { picture: asked.id, box: asked.box, anyway: asked.anyway }) : call("predict", formOf(asked.file)));
      asked.id = asked.plain.picture;
    }
    if (!corrections.size && !against) return asked.plain;
    const said = (truth) => [...corrections.keys()].filter((column) => corrections.get(column) === truth);
    return call("explain", { picture: asked.id, box: asked.box, has: said(true), lacks: said(false), against, anyway: asked.anyway });
  },
  show,
  (error) => {
    const message = subject.id ? error.message : `${subject.name}: ${error.message}`;
    // Go back to the last picture that worked, so that the page never mixes two.
    const [failed, reloaded] = [subject, subject.reloaded];
    subject = shown;
    $("#reading").hidden = true;
    if (failed === shown) forget();
    if (shown) show(failed === shown ? shown.plain : shown.answer);
    if (reloaded) refresh();
    else complain({ message });
  },
);

function formOf(file, fields = {}) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ file, ...fields })) form.set(name, value);
  return form;
}

const chooseBox = (box) => open({ ...shown, box, whole: !box });
const presentAtFirst = () => new Set(subject.plain.attributes.filter((a) => a.present).map((a) => a.attribute));

function show(answer) {
  if (subject !== shown) {
    shown = subject;
    Object.assign($("#frame img"), { src: pictureUrl(subject.id, 1024), alt: subject.name });
    Object.assign($("#picture-name"), { textContent: subject.name, title: subject.name });
    $("#invitation").hidden = true;
    $("#frame").hidden = $("#box-tools").hidden = false;
    listTraits(model.attributes, presentAtFirst(), correct);
    $("#traits .list").scrollTop = 0;
    markSample();
  }
  shown.answer = answer;
  $("#reading").hidden = true;
  $("#like").hidden = !model.folder;
  complain();
  showBox(subject.box, answer.width, answer.height);
  showObjects(subject.scene, subject.box, chooseBox);
  mapPicture(subject.id, subject.box, answer.width, answer.height);
  $("#unfamiliar").hidden = !answer.unfamiliar;
  $("#unfamiliar p").textContent = answer.reason;
  showTraits(answer, subject.corrections.size);
  showVerdict(answer, subject.plain.predicted, model.added);
}

function forget() {
  Object.assign(subject, { corrections: new Map(), against: null });
}

function correct(exclusive, column, truth) {
  for (const other of exclusive) subject.corrections.delete(other);
  if (column && presentAtFirst().has(column) !== truth) subject.corrections.set(column, truth);
  ask();
}

function open(next) {
  subject = { box: null, ...next, plain: null, reloaded: next === earlier };
  forget();
  if ($("#explain").hidden) {
    go("explain");
    $("#picture-name").focus();
  }
  ask();
}

function openFile(file) {
  if (!file) return;
  if (file.size < model.max_upload_bytes) open({ file, name: file.name });
  else complain(new Error(`${file.name} is over the limit of ${model.max_upload_bytes / 2 ** 20} MiB. Scale it down.`));
}

function markSample() {
  for (const tile of $("#samples .strip").children) tile.ariaCurrent = tile.dataset.id === shown?.id;
}

export const refresh = latest(
  () => call(`pictures?top=${SAMPLES}&offset=${offset}`),
  ({ hits, among }) => {
    $("#samples").hidden = !among;
    showHits($("#samples .strip"), hits);
    markSample();
    $('#samples [data-step="-1"]').ariaDisabled = offset === 0;
    $('#samples [data-step="1"]').ariaDisabled = offset + SAMPLES >= among;
    const first = earlier.id ? earlier : hits[0];
    if (!subject && first && !$("#explain").hidden) open(first);
    earlier = {};
  },
);

export function setModel(next) {
  model = next;
  $("#choose").disabled = !model.backbone;
  if (!model.backbone) {
    fill($("#invitation"), h("b", {}, "This model cannot read pictures"), "It was trained on features from elsewhere.");
  }
  if (!subject) return;
  subject = { ...subject, plain: null, scene: null };
  forget();
  ask();
}

roving($("#samples .strip"));
onBox(chooseBox);
addEventListener("picture", (event) => open(event.detail));
addEventListener("paste", (event) => openFile(event.clipboardData.files[0]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind !== "drop") return;
    if (event.dataTransfer.items[0]?.webkitGetAsEntry()?.isDirectory) {
      complain(new Error("That is a folder. Drop one picture, or start the app with --images on the folder."));
    } else openFile(event.dataTransfer.files[0]);
  });
}
$("#like").addEventListener("click", () => {
  const { id, name, box } = shown;
  dispatchEvent(new CustomEvent("like", { detail: { id, name, box } }));
});
$("#anyway").addEventListener("click", () => open({ ...shown, anyway: true }));
$("#choose").addEventListener("click", () => $("#file").click());
$("#file").addEventListener("change", (event) => {
  openFile(event.target.files[0]);
  event.target.value = "";
});
$("#against").addEventListener("change", (event) => {
  subject.against = event.target.value;
  ask();
});
$("#undo").addEventListener("click", () => {
  $("#traits .list > :not([hidden]) button, #traits .trait:not([hidden])")?.focus();
  forget();
  ask();
});
for (const button of document.querySelectorAll("#samples [data-step]")) {
  button.addEventListener("click", () => {
    if (button.ariaDisabled === "true") return;
    offset = Math.max(0, offset + SAMPLES * button.dataset.step);
    refresh();
  });
}
