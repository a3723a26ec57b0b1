// The top of a run's page: how it stands, what came of it, and what can be done about it.

import { runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { asText, dateTime, duration, elapsed, number, sentence, shortened, totals } from "../format.js";
import { Action } from "../live.js";
import { batched } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { questionCards } from "../parts/question.js";
import { failure } from "../parts/states.js";
import { statusBadge } from "../parts/status.js";
import { clipped, copyButton } from "../parts/value.js";

// The server's own words name a command and its flag.
const FORCE_ADVICE =
  "The run changed something after it failed, perhaps to undo its work. Check the steps that follow the failure " +
  "before you resume all the same.";

export function runHeader() {
  const action = new Action();
  const questionCard = questionCards();
  let [isCancelling, sent] = [false, undefined];

  const needsForce = (log) => log.status === "error" && action.error?.message.includes("--force");

  function buttons(log) {
    const button = (look, label, onclick) =>
      h(`button.button${look}`, { key: label, onclick, "aria-disabled": action.isBusy }, label);
    const send = (verb, body) => () => {
      [isCancelling, sent] = [false, body];
      action.send(`${runPath(log.run)}/${verb}`, body);
    };
    const askToCancel = (asks) => async (event) => {
      const group = event.currentTarget.parentElement;
      isCancelling = asks;
      await redraw();
      group.lastElementChild.focus();
    };
    const isUnfinished = ["running", "waiting", "interrupted"].includes(log.status);
    if (isCancelling && isUnfinished) {
      return [
        h("span.muted", null, "A cancelled run cannot be resumed."),
        button(".danger", "Cancel the run", send("cancel")),
        button("", "Keep it", askToCancel(false)),
      ];
    }
    return [
      needsForce(log) && button(".danger", "Resume all the same", send("resume", { ...sent, force: true })),
      ["error", "interrupted"].includes(log.status) && button("", "Resume", send("resume")),
      log.status === "error" && button("", "Resume with current files", send("resume", { latest: true })),
      isUnfinished && button("", "Cancel…", askToCancel(true)),
    ];
  }

  return (log, failureLink) => [
    h("header.run-title", null,
      h("div", null, h("h1", null, log.operation), h("span", { role: "status" }, statusBadge(log.status))),
      facts(log),
      h("div.buttons", null, buttons(log))),
    needsForce(log)
      ? h("p.notice.is-warning", { role: "alert" }, icon("warning"), FORCE_ADVICE)
      : action.error && failure(sentence(action.error.message)),
    outcome(log, failureLink),
    log.status === "waiting" && batched("questions", log.waiting, (one) => questionCard({ ...one, run: log.run }), 3),
  ];
}

function facts(log) {
  const fact = (name, value) => value && h("div", { key: name }, h("dt", null, name), h("dd", null, value));
  return h("dl.facts", null,
    fact("Run", h("code", null, log.run)),
    fact("Event", log.event && h("span", { title: log.event }, shortened(log.event, 32))),
    fact("Started", dateTime(log.started)),
    fact("Duration", duration(elapsed(log))),
    fact("Operations", number(log.operations.length)),
    fact("input_tokens" in log.totals ? "Tokens" : "Totals", totals(log.totals)));
}

function outcome({ status, error, result }, failureLink) {
  if (error) {
    const place = [error.file && `${error.file}:${error.line}`, error.operation && `in ${error.operation}`];
    return h("section.notice.outcome.is-error", { "aria-label": "Error" }, icon("error"),
      h("div", null,
        h("p.prose", { tabindex: 0 }, clipped("error", error.message)),
        h("a.mono", { href: failureLink }, place.filter(Boolean).join(" "))));
  }
  if (status === "interrupted") {
    const advice = "Its process stopped before the run ended. Resume goes on from there, and repeats no finished step.";
    return h("p.notice.is-interrupted", null, icon("interrupted"), advice);
  }
  if (status !== "success" || result === null) return null;
  return h("section.card.outcome.result", { "aria-label": "Result" },
    h("h3", null, "Result"),
    h("p.prose", { class: typeof result !== "string" && "mono", tabindex: 0 }, clipped("result", asText(result))),
    copyButton("result", "Copy the result", () => asText(result)));
}
