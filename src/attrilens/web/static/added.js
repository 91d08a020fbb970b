// The classes that were added to the model, to edit, rename or remove.
import { call, complain } from "/api.js";
import { $, count, fill, h } from "/dom.js";

function change(route, body) {
  call(`classes/${route}`, body).then(() => {
    complain();
    dispatchEvent(new Event("saved"));
  }, complain);
}

function rename(name) {
  const wanted = prompt(`A new name for ${name}`, name);
  if (wanted) change("rename", { name, new_name: wanted });
}

const remove = (name) => confirm(`Remove ${name} from the model?`) && change("remove", { name });

export function listAdded({ added, examples }, edit) {
  $("#added").hidden = !added.length;
  fill($("#added ul"), added.map((name) =>
    h("li", {}, h("b.name", {}, name), h("span.muted.small", {}, count(examples[name], "example")),
      Object.entries({ Edit: edit, Rename: rename, Remove: remove }).map(([text, act]) =>
        h("button.quiet", { "aria-label": `${text} ${name}`, onclick: () => act(name) }, text)))));
}
