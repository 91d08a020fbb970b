// The teacher of words: the offer to start it, and its progress, wherever a `.teacher` stands.
import { call, complain } from "/api.js";
import { fill, h, showTask } from "/dom.js";

const RETRY_MS = 700;
let timer;
export let [ready, running] = [false, false];

function show({ look, download_megabytes: size }) {
  const cost = size ? `downloads ${size} MB` : "takes a minute or two";
  for (const place of document.querySelectorAll(".teacher")) {
    const task = h("div.task");
    if (look.state !== "waiting") showTask(task, look, "Words");
    fill(place, task, ["waiting", "failed"].includes(look.state) && [
      h("p.muted.small", {}, place.dataset.offer),
      h("button.button", { onclick: () => call("words", {}).then(show, complain) }, `Use words (${cost})`),
    ]).hidden = look.state === "done";
  }
  clearTimeout(timer);
  if (look.state === "running") timer = setTimeout(refresh, RETRY_MS);
  if (running !== (running = look.state === "running")) dispatchEvent(new Event("teacher-running"));
  if (ready !== (ready = look.state === "done")) dispatchEvent(new Event("teacher"));
}

export function refresh() {
  call("words").then(show, complain);
}
