// The form that starts an operation. Fields are sent as the text that was typed, and the server reads each by its
// schema, so no number passes through JavaScript.

import { link } from "../address.js";
import { h, redraw } from "../dom.js";
import { asText, counted, sentence } from "../format.js";
import { Action } from "../live.js";
import { icon } from "../parts/icons.js";
import { empty, failure } from "../parts/states.js";

export function startPage({ project }, wanted) {
  const texts = new Map();
  const action = new Action();
  let faults = new Map();
  const chosen = () => project.data.operations.find(({ name }) => wanted === undefined || name === wanted);

  async function submit(event) {
    event.preventDefault();
    const { name, inputs } = chosen();
    const given = inputs.filter((input) => texts.get(input.name));
    const byInput = (lines) => Map.groupBy(lines, (fault) => ownerOf(fault, inputs));
    faults = byInput(given.flatMap((input) => syntaxFaults(input, texts.get(input.name))));
    if (!faults.size) {
      const values = Object.fromEntries(given.map((input) => [input.name, texts.get(input.name)]));
      const started = await action.send("runs", { operation: name, inputs: values });
      if (started) location.assign(link(["runs", started.run]));
      faults = byInput(action.error?.faults ?? []);
    }
    await redraw();
    event.target.querySelector("[aria-invalid=true]")?.focus();
  }

  function field(input, index) {
    const [id, wrong] = [`input-${index}`, faults.get(input.name)];
    const properties = {
      id,
      "aria-invalid": !!wrong,
      "aria-required": input.required,
      "aria-describedby": `${id}-about ${id}-fault`,
      oninput: (event) => void texts.set(input.name, event.target.value),
    };
    const notes = [typesOf(input.schema).join(" or "), !input.required && "optional"].filter(Boolean);
    const said = (fault) =>
      sentence(fault.startsWith(`${input.name}: `) ? fault.slice(input.name.length + 2) : `at ${fault}`);
    return h("div.field", null,
      h("label", { for: id }, input.name, h("span", null, ` ${notes.join(", ")}`)),
      input.schema.description && h("p.muted", { id: `${id}-about` }, input.schema.description),
      control(input.schema, properties),
      h("p.fault", { id: `${id}-fault` }, wrong?.map(said).join("\n")));
  }

  function form(operation) {
    if (!operation) return h("div.card", null, empty("search", "There is no such operation", "Choose another."));
    const isUnplaced = action.error && (!action.error.faults.length || faults.has(undefined));
    return h("form.card.inputs", { onsubmit: submit, onkeydown: submitOnControlEnter, novalidate: true },
      h("div", null, h("h2", null, operation.name), h("p.muted.prose", null, operation.description)),
      operation.inputs.length ? operation.inputs.map(field) : h("p.muted", null, "It takes no inputs."),
      isUnplaced && failure(sentence(action.error.message)),
      h("div.buttons", null, h("button.button.primary", { "aria-disabled": action.isBusy }, icon("play"), "Start")));
  }

  const choice = (operation) =>
    h("a", { href: link(["start", operation.name]), "aria-current": operation === chosen() },
      h("span", null, operation.name),
      operation.inputs.length > 0 && h("span.muted", null, counted(operation.inputs.length, "input")));
  return {
    title: () => "Start a run",
    view: () =>
      h("div.page.narrow", null,
        h("h1", null, "Start a run"),
        h("div.start", null,
          h("nav", { "aria-label": "Operations" }, project.data.operations.map(choice)),
          form(chosen()))),
  };
}

const typesOf = (schema) => [schema.type ?? []].flat();
const takesJson = (schema) =>
  !typesOf(schema).includes("string") && typesOf(schema).some((type) => ["object", "array"].includes(type));

function control(schema, properties) {
  const example = schema.default ?? schema.examples?.[0];
  const placeholder = example === undefined ? null : asText(example);
  const listed = schema.enum?.filter((option) => option !== null);
  const options = listed ?? (schema.type === "boolean" ? [true, false] : null);
  if (options) {
    return h("select", properties,
      h("option", { value: "" }, "default" in schema ? `Default (${asText(schema.default)})` : "Choose…"),
      options.map((option) => h("option", { value: asText(option) }, asText(option))));
  }
  if (takesJson(schema)) {
    const shape = typesOf(schema).includes("array") ? "JSON: []" : "JSON: {}";
    return h("textarea.mono.json", { ...properties, spellcheck: "false", placeholder: placeholder ?? shape });
  }
  const isFreeText = typesOf(schema).includes("string") && !schema.format && !schema.pattern;
  if (isFreeText) return h("textarea", { ...properties, rows: 1, placeholder });
  return h("input", { ...properties, autocomplete: "off", placeholder: placeholder ?? schema.format });
}

function syntaxFaults(input, text) {
  try {
    if (takesJson(input.schema)) JSON.parse(text);
    return [];
  } catch (error) {
    return [`${input.name}: this is not JSON: ${error.message}`];
  }
}

/** A fault starts with the path to its field, and one input's name may be the start of another's. */
function ownerOf(fault, inputs) {
  const leads = (name) => fault.startsWith(name) && ":.[".includes(fault[name.length]);
  return inputs.map(({ name }) => name).filter(leads).sort((a, b) => b.length - a.length)[0];
}

function submitOnControlEnter(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
