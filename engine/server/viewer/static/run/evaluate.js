// A box that evaluates a script just before the open step.

import { post, runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { failure } from "../parts/states.js";
import { valueBlock } from "../parts/value.js";

/** The script stays when another row is opened. An answer shows only with the row and the script that gave it. */
export function evaluationBox() {
  let [script, latest] = ["", null];

  async function evaluate(node, log) {
    if (!script.trim()) return;
    const asked = (latest = { row: node.id, script });
    redraw();
    try {
      asked.answer = await post(`${runPath(log.run)}/evaluate`, asked);
    } catch (error) {
      asked.error = error;
    }
    redraw();
  }

  return (node, log) => {
    const { answer, error, row } = latest?.row === node.id && latest.script === script ? latest : {};
    const isBusy = row !== undefined && !answer && !error;
    const submit = (event) => {
      event.preventDefault();
      if (!isBusy) evaluate(node, log);
    };
    return h("form.evaluate", { onsubmit: submit },
      h("div.buttons", null,
        h("textarea.mono", {
          rows: 1,
          value: script,
          spellcheck: "false",
          autocapitalize: "off",
          placeholder: "A script, such as Length(Source)",
          "aria-label": "Script",
          oninput(event) {
            script = event.target.value;
            redraw();
          },
          onkeydown: (event) => void (event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event)),
        }),
        h("button.button", { "aria-disabled": isBusy }, "Evaluate")),
      h("output", { "aria-label": "Value of the script" },
        error && failure(sentence(error.message)),
        answer?.messages.map((text) => h("p.prose.mono.muted", null, text)),
        answer && valueBlock(`evaluated ${node.id}`, answer.result)));
  };
}
