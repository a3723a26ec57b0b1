// One input of the Start form, with the control that suits its schema.

import { h } from "../dom.js";
import { asText, sentence } from "../format.js";
import { filePicker, takesFiles } from "./upload.js";

const typesOf = (schema) => [schema.type ?? []].flat();
const takesJson = (schema) =>
  !typesOf(schema).includes("string") && typesOf(schema).some((type) => ["object", "array"].includes(type));
const takesText = (schema) => !schema.type || typesOf(schema).includes("string");
const optionsOf = (schema) =>
  (schema.enum?.filter((option) => option !== null) ?? (schema.type === "boolean" ? [true, false] : null))?.map(asText);

/** `text` is undefined while the input is left out. `set` takes the new one. */
export function field({ name, required, schema }, id, text, faults, set) {
  const properties = {
    id,
    "aria-invalid": !!faults,
    "aria-required": required,
    "aria-describedby": `${id}-about ${id}-fault`,
  };
  const notes = [schema.format ?? typesOf(schema).join(" or "), !required && "optional"].filter(Boolean);
  const said = (fault) => sentence(fault.startsWith(`${name}: `) ? fault.slice(name.length + 2) : `at ${fault}`);
  const mayBeEmpty = takesText(schema) && !optionsOf(schema) && !schema.format && !schema.minLength;
  const toggle = { type: "button", "aria-pressed": text === "", onclick: () => set(text === "" ? undefined : "") };
  return h("div.field", null,
    h("div.naming", null,
      h("label", { for: id }, name, h("span", null, ` ${notes.join(", ")}`)),
      mayBeEmpty && !text && h("button.button.quiet.small", toggle, "Send empty text")),
    schema.description && h("p.muted", { id: `${id}-about` }, schema.description),
    (takesFiles(schema) ? filePicker : optionsOf(schema) ? menu : box)(schema, properties, text, set),
    h("p.fault", { id: `${id}-fault` }, faults?.map(said).join("\n")));
}

/** Options go by their place, because one of them may be the empty text. */
function menu(schema, properties, text, set) {
  const options = [undefined, ...optionsOf(schema)];
  const nothing = "default" in schema ? `Default (${asText(schema.default)})` : "Choose…";
  const oninput = (event) => set(options[event.target.selectedIndex]);
  const value = String(Math.max(options.indexOf(text), 0));
  return h("select", { ...properties, value, oninput },
    options.map((option, place) => h("option", { value: String(place) }, place ? option || "(empty text)" : nothing)));
}

function box(schema, given, text, set) {
  const example = schema.default ?? schema.examples?.[0];
  const hint = example === undefined ? null : asText(example);
  const placeholder = text === "" ? "(empty text)" : hint;
  const properties = { ...given, value: text ?? "", oninput: (event) => set(event.target.value || undefined) };
  if (takesJson(schema)) {
    const shape = typesOf(schema).includes("array") ? "JSON: []" : "JSON: {}";
    return h("textarea.mono.json", { ...properties, spellcheck: "false", placeholder: placeholder ?? shape });
  }
  const isFreeText = typesOf(schema).includes("string") && !schema.format && !schema.pattern;
  if (isFreeText) return h("textarea", { ...properties, rows: 1, placeholder });
  const shape = { date: "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm:ssZ", time: "hh:mm:ssZ" }[schema.format];
  const type = schema.format === "password" ? "password" : null;
  return h("input", { ...properties, type, autocomplete: "off", placeholder: placeholder ?? shape });
}

/** The faults of a refusal, by the name of their input. */
export const faultsByInput = ({ faults = [], names } = {}) => Map.groupBy(faults, (_, index) => names[index]);

export function syntaxFaults({ name, schema }, text) {
  try {
    if (takesJson(schema)) JSON.parse(text);
    return [];
  } catch (error) {
    return [`${name}: this is not JSON: ${error.message}`];
  }
}
