// Talking to the server.
import { $ } from "/dom.js";

/** GET `path`, or POST `body` to it. An error's message is the server's own. */
export async function call(path, body) {
  const options = body && { method: "POST", body };
  if (body && !(body instanceof FormData)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  }
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The app does not answer. Is attrilens still running?");
  });
  const isJson = response.headers.get("Content-Type") === "application/json";
  const result = response.status === 204 ? null : await (isJson ? response.json() : response.blob());
  if (!response.ok) throw new Error(result.detail ?? `The app answered with status ${response.status}.`);
  return result;
}

export const pictureUrl = (id, side, box) => `/api/pictures/${id}?side=${side}${box ? `&box=${box}` : ""}`;

/** Show an error above the page; with none, take the last one away. */
export function complain(error) {
  $("#problem").hidden = !error;
  $("#problem p").textContent = error?.message ?? "";
}

/**
 * A function that runs `ask`, then `show`s its result. One request is out at a time, and a result
 * is dropped if the function was called again meanwhile, so the page shows the latest state.
 */
export function latest(ask, show, fail = complain) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      try {
        const result = await ask();
        if (!again) show(result);
      } catch (error) {
        if (!again) fail(error);
      }
    }
    running = false;
  };
}
