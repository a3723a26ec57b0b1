// The buttons that resume or cancel a run, and what the server said to them.

import { runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { Action } from "../live.js";
import { assignments } from "../parts/assignments.js";
import { icon } from "../parts/icons.js";
import { failure } from "../parts/states.js";
import { clipped } from "../parts/value.js";
import { may } from "../user.js";

const UNFINISHED = ["running", "waiting", "interrupted"];
const STOPPED = ["error", "interrupted"];
// The server's own words name a command and its flag.
const FORCE_ADVICE =
  "The run changed something after it failed, perhaps to undo its work. Check the steps that follow the failure " +
  "before you resume all the same.";

export function runControls() {
  const action = new Action();
  const changes = assignments();
  // `step` is "cancel" or "values" while a button has asked for more. `sent` is the last request.
  let [step, sent] = [null, null];

  const needsForce = (log) => log.status === "error" && action.error?.body.needs_force;
  const button = (look, label, onclick, more) =>
    h(`button.button${look}`, { key: label, onclick, "aria-disabled": action.isBusy, ...more }, label);

  async function send(log, verb, body) {
    if (action.isBusy) return;
    // The values stay on screen for as long as they may be sent again.
    [step, sent] = [body?.values ? "values" : null, { body, status: log.status }];
    await action.send(`${runPath(log.run)}/${verb}`, body);
  }

  const goTo = (next, focus) => async () => {
    if (step === "values") action.error = null;
    step = next;
    await redraw();
    document.querySelector(focus)?.focus();
  };
  const lastButton = ".run-title .buttons > :last-child";

  function buttons(log) {
    if (!may("admin") || log.cancelling) return null;
    if (step === "cancel" && UNFINISHED.includes(log.status)) {
      return [
        h("span.muted", null, "A cancelled run cannot be resumed. Steps with an undo are undone."),
        button(".danger", "Cancel the run", () => send(log, "cancel")),
        button("", "Keep it", goTo(null, lastButton)),
      ];
    }
    if (hasForm(log)) return null;
    const resume = (body) => () => send(log, "resume", body);
    return [
      needsForce(log) && button(".danger", "Resume all the same", resume({ ...sent.body, force: true })),
      STOPPED.includes(log.status) && button("", "Resume", resume()),
      STOPPED.includes(log.status) && button("", "Resume with current files", resume({ latest: true })),
      STOPPED.includes(log.status) && button("", "Resume with other values…", goTo("values", ".assignments input")),
      UNFINISHED.includes(log.status) && button("", "Cancel…", goTo("cancel", lastButton)),
    ];
  }

  const hasForm = (log) => step === "values" && STOPPED.includes(log.status);

  function valuesForm(log) {
    const onsubmit = (event) => {
      event.preventDefault();
      const [latest, force] = [event.target.elements.latest.checked, event.submitter?.name === "force"];
      send(log, "resume", { values: changes.values(), latest, force });
    };
    return h("form.card.resume", { onsubmit, "aria-label": "Resume with other values" },
      h("div", null,
        h("h2", null, "Resume with other values"),
        h("p.muted", null, "They hold from where the run stopped. Finished steps keep the values that they had.")),
      changes.view(),
      h("label.check", null, h("input", { type: "checkbox", name: "latest" }), "Also use the current files"),
      h("div.buttons", null,
        button(".primary", "Resume"),
        needsForce(log) && button(".danger", "Resume all the same", null, { name: "force" }),
        button(".quiet", "Back", goTo(null, lastButton), { type: "button" })));
  }

  function trouble(log) {
    const { error } = action;
    if (needsForce(log)) return h("p.notice.is-warning", { role: "alert" }, icon("warning"), FORCE_ADVICE);
    if (error?.body.busy) return failure("Someone else was quicker, so your request did nothing.");
    // If only the reply was lost, the run's new status tells what happened.
    if (error && (error.status !== 0 || log.status === sent.status)) return failure(sentence(error.message));
    if (!log.problem || action.isBusy) return null;
    return h("div.notice.is-warning", { role: "alert" }, icon("warning"),
      h("div", null,
        h("strong", null, "The last attempt to continue this run failed"),
        h("p.prose", null, clipped("problem", sentence(log.problem)))));
  }

  return { buttons, notices: (log) => [hasForm(log) && valuesForm(log), trouble(log)] };
}
