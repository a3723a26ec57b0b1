// "Fork from here": a new run that keeps all before a step, and goes on from it for real.

import { link } from "../address.js";
import { newKey, runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { counted, sentence } from "../format.js";
import { Action } from "../live.js";
import { assignments } from "../parts/assignments.js";
import { batched } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { failure } from "../parts/states.js";

const EXPLANATION = "A new run keeps all before this row, and goes on from here for real. This run stays as it is.";
const MADE = "The new run may write the same again, and nothing is undone.";
const STILL_RUNNING = "This run is still at work, so both could make the same writes.";

/** Gives the `button` that opens the form, and its `view`. What was typed stays, also for another row. */
export function forkForm() {
  const [action, given] = [new Action(), assignments()];
  let [openAt, latest, sent] = [null, false, null];

  const requestAt = (node) => ({ row: node.id, values: given.values(), latest });
  const wasSent = (node) => sent?.request === JSON.stringify(requestAt(node));

  async function send(node, log, force) {
    if (action.isBusy) return;
    // The same request keeps its key, so that it makes one fork even if the first answer was lost.
    if (!wasSent(node)) sent = { request: JSON.stringify(requestAt(node)), key: newKey() };
    const answer = await action.send(`${runPath(log.run)}/fork`, { ...requestAt(node), force, key: sent.key });
    if (answer) [openAt, location.hash] = [null, link(["runs", answer.run])];
  }

  async function toggle(node) {
    openAt = openAt === node.id ? null : node.id;
    await redraw();
    document.querySelector(openAt === null ? ".opens-fork" : ".fork").focus();
  }

  function chooseFiles(event) {
    latest = event.target.checked;
    redraw();
  }

  function button(node) {
    return h("button.button.small.opens-fork", { "aria-expanded": openAt === node.id, onclick: () => toggle(node) },
      icon("fork"), "Fork from here");
  }

  function refusal(node, log, rowLink) {
    const { writes } = action.error.body;
    if (!writes) return failure(sentence(action.error.message));
    const write = ({ row, step, about }) =>
      h("li", null, h("a", { href: rowLink({ id: row }) }, `row ${row}, ${step}`), h("code", null, about));
    // The second half of a double click on "Fork" could land here.
    const force = (event) => void (event.detail < 2 && send(node, log, true));
    return h("div.notice.is-warning", { role: "alert" }, icon("warning"),
      h("div", null,
        writes.length > 0 && h("p", null, `This run made ${counted(writes.length, "write")} from here on. ${MADE}`),
        (!writes.length || log.status === "running") && h("p", null, STILL_RUNNING),
        h("ul.writes", null, batched(`writes ${node.id}`, writes, write, 10)),
        h("button.button.danger", { type: "button", "aria-disabled": action.isBusy, onclick: force },
          "Fork all the same")));
  }

  function view(node, log, rowLink) {
    if (openAt !== node.id) return null;
    const onsubmit = (event) => {
      event.preventDefault();
      send(node, log, false);
    };
    const onkeydown = (event) => void (event.key === "Escape" && toggle(node));
    return h("form.fork", { "aria-label": "Fork from here", tabindex: -1, onsubmit, onkeydown },
      h("p.muted", null, EXPLANATION),
      given.view(),
      h("label.choice", null,
        h("input", { type: "checkbox", checked: latest, onchange: chooseFiles }),
        "Use the project's current files"),
      h("div.buttons", null,
        h("button.button.primary", { "aria-disabled": action.isBusy }, "Fork"),
        h("button.button.quiet", { type: "button", onclick: () => toggle(node) }, "Close")),
      action.error && wasSent(node) && refusal(node, log, rowLink));
  }

  return { button, view };
}
