// The first view: one picture, its attributes, its class and why.
import { call, complain, latest, pictureUrl } from "/api.js";
import { onBox, showBox } from "/box.js";
import { $, fill, h, roving } from "/dom.js";
import { showHits } from "/gallery.js";
import { mapPicture } from "/heat.js";
import { listTraits, showTraits } from "/traits.js";
import { showVerdict } from "/verdict.js";

const SAMPLES = 10;
let model;
// What is asked about: a name, a box, and the id of a picture or a file that is still to be sent.
// Its `plain` answer, without corrections, is kept as the thing that they are corrections of.
let subject = null;
let shown = null;
let against = null;
let offset = 0;
const corrections = new Map();

const ask = latest(
  async () => {
    const asked = subject;
    if (!asked.plain) {
      const form = new FormData();
      form.set("file", asked.file);
      asked.plain = await (asked.id ? call("explain", { picture: asked.id, box: asked.box, anyway: asked.anyway }) : call("predict", form));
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
    subject = shown;
    forget();
    if (shown) show(shown.plain);
    complain({ message });
  },
);

const presentAtFirst = () => new Set(subject.plain.attributes.filter((a) => a.present).map((a) => a.attribute));

function show(answer) {
  if (subject !== shown) {
    shown = subject;
    Object.assign($("#frame img"), { src: pictureUrl(subject.id, 1024), alt: subject.name });
    Object.assign($("#picture-name"), { textContent: subject.name, title: subject.name });
    $("#invitation").hidden = true;
    $("#frame").hidden = $("#box-tools").hidden = false;
    listTraits(model.attributes, presentAtFirst(), correct);
    markSample();
  }
  complain();
  showBox(subject.box, answer.width, answer.height);
  mapPicture(subject.id, subject.box, answer.width, answer.height);
  $("#unfamiliar").hidden = !answer.unfamiliar;
  showTraits(answer, corrections.size);
  showVerdict(answer, subject.plain.predicted, model.added);
}

function forget() {
  corrections.clear();
  against = null;
}

function correct(exclusive, column, truth) {
  for (const other of exclusive) corrections.delete(other);
  if (presentAtFirst().has(column) !== truth) corrections.set(column, truth);
  against = null;
  ask();
}

function open(next) {
  subject = { box: null, ...next, plain: null };
  forget();
  if ($("#explain").hidden) {
    addEventListener("hashchange", () => $("#picture-name").focus(), { once: true });
    location.hash = "explain";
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
    $('[data-step="-1"]').ariaDisabled = offset === 0;
    $('[data-step="1"]').ariaDisabled = offset + SAMPLES >= among;
    if (!subject && hits.length && !$("#explain").hidden) open(hits[0]);
  },
);

export function setModel(next) {
  model = next;
  $("#choose").disabled = !model.backbone;
  if (!model.backbone) {
    fill($("#invitation"), h("b", {}, "This model cannot read pictures"), "It was trained on features from elsewhere.");
  }
  if (!subject) return;
  subject = { ...subject, plain: null };
  forget();
  ask();
}

roving($("#samples .strip"));
onBox((box) => open({ ...shown, box }));
addEventListener("picture", (event) => open(event.detail));
addEventListener("paste", (event) => openFile(event.clipboardData.files[0]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") openFile(event.dataTransfer.files[0]);
  });
}
$("#anyway").addEventListener("click", () => open({ ...shown, anyway: true }));
$("#choose").addEventListener("click", () => $("#file").click());
$("#file").addEventListener("change", (event) => {
  openFile(event.target.files[0]);
  event.target.value = "";
});
$("#against").addEventListener("change", (event) => {
  against = event.target.value;
  ask();
});
$("#undo").addEventListener("click", () => {
  $("#traits .list > :not([hidden]) button, #traits .trait:not([hidden])")?.focus();
  forget();
  ask();
});
for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => {
    if (button.ariaDisabled === "true") return;
    offset = Math.max(0, offset + SAMPLES * button.dataset.step);
    refresh();
  });
}
