// The API's page, drawn from its OpenAPI description, with a form that sends each request.
import { $, fill, h } from "/dom.js";

const spec = await (await fetch("/openapi.json")).json();
const resolved = (schema) => (schema.$ref ? spec.components.schemas[schema.$ref.split("/").at(-1)] : schema);
const isFile = (schema) => schema.format === "binary" || "contentMediaType" in schema;

function typeName(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.anyOf) return schema.anyOf.map(typeName).join(" or ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" or ");
  if (schema.prefixItems) return `${schema.prefixItems.length} integers`;
  if (schema.items) return `list of ${typeName(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeName(schema.additionalProperties)}`;
  return isFile(schema) ? "file" : schema.type;
}

function fields(schema) {
  return h("dl", {}, Object.entries(resolved(schema).properties).map(([name, field]) => {
    const inner = field.items ?? field;
    return [
      h("dt", {}, h("code", {}, name), " ", h("span.muted", {}, typeName(field))),
      h("dd", {}, field.description, inner.$ref && fields(inner)),
    ];
  }));
}

function input({ name, schema, required }) {
  const attributes = { name, type: isFile(schema) ? "file" : "text", placeholder: schema.default };
  return h("label", {},
    h("span", {}, h("code", {}, name), " ", h("span.muted", {}, schema.description)),
    h("input", { ...attributes, required: required ? "" : null }));
}

function example(schema) {
  const blank = (field) => field.default ?? { string: "", object: {} }[field.type] ?? null;
  const entries = Object.entries(resolved(schema).properties).map(([name, field]) => [name, blank(field)]);
  return JSON.stringify(Object.fromEntries(entries), null, 2);
}

async function send(path, method, form, output) {
  const given = new FormData(form);
  const options = { method };
  let url = path;
  if (given.has("json")) {
    Object.assign(options, { body: given.get("json"), headers: { "Content-Type": "application/json" } });
  } else if (method === "post") {
    options.body = given;
  } else {
    const inQuery = [...given].filter(([name, value]) => value && !path.includes(`{${name}}`));
    url = `${path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(given.get(name)))}?${new URLSearchParams(inQuery)}`;
  }
  const response = await fetch(url, options);
  const type = response.headers.get("Content-Type");
  const text = type === "application/json" ? JSON.stringify(await response.json(), null, 2) : await response.text();
  fill(output,
    h("h4", {}, `Status ${response.status}`),
    type.startsWith("image/") ? h("img", { src: url, alt: "The answer" }) : h("pre", { tabindex: 0 }, text));
}

function route(path, method, { summary, description, parameters = [], requestBody, responses }) {
  const json = requestBody?.content["application/json"]?.schema;
  const parts = resolved(requestBody?.content["multipart/form-data"]?.schema ?? { properties: {} });
  const inputs = Object.entries(parts.properties).map(([name, schema]) =>
    ({ name, schema, required: parts.required.includes(name) }));
  const [[type, answer]] = Object.entries((responses[200] ?? responses[201]).content);
  const output = h("div", { role: "status" });
  const form = h("form", {},
    h("h3", {}, "Request"),
    [...parameters, ...inputs].map(input),
    json && [fields(json), h("textarea", { name: "json", rows: 7, "aria-label": "The body" }, example(json))],
    h("button.button.primary", { type: "submit" }, "Send"),
    output);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(path, method, form, output).catch((error) => fill(output, error.message));
  });
  return h("details.card", {},
    h("summary", {}, h(`b.${method}`, {}, method.toUpperCase()), h("code", {}, path), h("span.muted", {}, summary)),
    description && h("p", {}, description),
    h("div.sides", {}, form, h("div", {}, h("h3", {}, "Response"), answer.schema ? fields(answer.schema) : type)));
}

$("#about-api").textContent = spec.info.description;
fill($("#routes"), Object.entries(spec.paths).map(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => route(path, method, operation))));
