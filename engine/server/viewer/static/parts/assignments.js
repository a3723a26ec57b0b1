// Rows of a name and a value, as `--set` takes them. The values stay text, and the server reads each by its type.

import { h, redraw } from "../dom.js";

export function assignments() {
  const rows = [{ name: "", value: "" }];

  function view() {
    const input = (row, part, label) =>
      h(part === "name" ? "input.mono" : "textarea.mono", {
        rows: part === "value" && 1,
        value: row[part],
        placeholder: label,
        "aria-label": label,
        required: part === "name" && row.value !== "",
        autocomplete: "off",
        spellcheck: "false",
        oninput: (event) => {
          row[part] = event.target.value;
          // There is always an empty row for one more.
          if (rows.at(-1).name) rows.push({ name: "", value: "" });
          redraw();
        },
      });
    const line = (row) => h("div", null, input(row, "name", "Variable"), "=", input(row, "value", "New value"));
    return h("div.assignments", null, rows.map(line));
  }

  const named = () => rows.filter(({ name }) => name.trim());
  return { view, values: () => Object.fromEntries(named().map(({ name, value }) => [name.trim(), value])) };
}
