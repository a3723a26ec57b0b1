// The control of an input that takes files. A choice is uploaded at once, and the draft keeps what the server calls it.

import { request } from "../api.js";
import { h, redraw } from "../dom.js";
import { counted, sentence } from "../format.js";

const isFile = (schema) => [schema?.type].flat().includes("file");
export const takesFiles = (schema) => isFile(schema) || (schema.type === "array" && isFile(schema.items));

/** By the id of the control: "busy", or why its upload has failed. */
const states = new Map();
export const isUploading = () => [...states.values()].includes("busy");

export function filePicker(schema, properties, text, set) {
  const [{ id }, multiple] = [properties, !isFile(schema)];
  async function onchange({ target }) {
    const body = new FormData();
    for (const file of target.files) body.append("file", file);
    set(undefined);
    if (!target.files.length) return;
    states.set(id, "busy");
    try {
      const { files } = JSON.parse(await request("files", { method: "POST", body }));
      states.delete(id);
      set(JSON.stringify(multiple ? files : files[0]));
    } catch (error) {
      states.set(id, sentence(error.message));
    }
    // The line below names the choice, also after a reload, when the control has forgotten it.
    target.value = "";
    redraw();
  }
  const state = states.get(id);
  const chosen = text ? [JSON.parse(text)].flat().map(({ name, size }) => `${name} (${counted(size, "byte")})`) : [];
  return [
    h("input.file", { ...properties, type: "file", multiple, onchange, disabled: state === "busy" }),
    h("p", { role: "status", class: state && state !== "busy" ? "fault" : "muted" },
      state === "busy" ? "Uploading…" : (state ?? (chosen.join(", ") || "No file is chosen."))),
  ];
}
