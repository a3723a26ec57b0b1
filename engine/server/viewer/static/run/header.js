// The top of a run's page: how it stands, what came of it, and what can be done about it.

import { h } from "../dom.js";
import { asText, dateTime, duration, elapsed, number, relative, sentence, shortened, totals } from "../format.js";
import { batched } from "../parts/fold.js";
import { fileLinks, filesIn } from "../parts/files.js";
import { icon } from "../parts/icons.js";
import { statusBadge } from "../parts/status.js";
import { clipped, copyButton } from "../parts/value.js";
import { questionCard, verdictOf } from "../questions/card.js";
import { Questions } from "../questions/list.js";
import { runControls } from "./controls.js";
import { originFacts } from "./origin.js";

const KEPT_RECEIPTS = 3;
const LISTED_WAITS = 5;
const CANCELLING = "The step under way gets a few seconds to end. After that, only an undo runs.";

export function runHeader() {
  const controls = runControls();
  const questions = new Questions();

  function cards(log) {
    const open = log.waiting.filter(isQuestion).map((question) => ({ ...question, run: log.run }));
    // Only the questions as the store has them come with their fields.
    const all = questions.all(open, log.status).filter((question) => question.status);
    const dropped = new Set(all.filter(verdictOf).slice(0, -KEPT_RECEIPTS));
    const shown = all.filter((question) => !dropped.has(question));
    return batched("questions", shown, (question) => questionCard(question, questions), KEPT_RECEIPTS + 1);
  }

  const view = (log, failureLink) => [
    h("header.run-title", null,
      h("div", null, h("h1", null, log.operation), h("span", { role: "status" }, badge(log))),
      facts(log),
      h("div.buttons", null, controls.buttons(log))),
    log.cancelling && h("p.notice.is-warning", null, icon("cancelled"), CANCELLING),
    controls.notices(log),
    outcome(log, failureLink),
    otherWaits(log),
    cards(log),
  ];
  return Object.assign(view, { stop: () => questions.stop() });
}

const isQuestion = ({ kind }) => ["approval", "in_doubt"].includes(kind);

/** Timers, events and queues, which no button answers. */
function otherWaits({ waiting, status }) {
  const waits = status === "waiting" ? waiting.filter((wait) => !isQuestion(wait)) : [];
  const line = ({ id, question, due, expires }) =>
    h("p.prose", { key: id }, question,
      due && h("span.muted", { title: dateTime(due) }, ` ${expires ? "times out" : "is due"} ${relative(due)}`));
  return waits.length > 0 && h("section.notice.is-waiting", { "aria-label": "Waiting for" }, icon("waiting"),
    h("div", null, h("strong", null, "Waiting for"), batched("waits", waits, line, LISTED_WAITS)));
}

const badge = ({ status, cancelling }) =>
  cancelling ? h("span.status.is-warning", null, icon("running"), "Cancelling") : statusBadge(status);

/** Who last did each thing to the run. A request to cancel may have come too late, or not have taken hold yet. */
function actors({ actions = [], status }) {
  const label = (action) => (action === "cancelled" && status !== action ? "Cancel asked" : sentence(action));
  const latest = new Map(actions.map((one) => [`${label(one.action)} by`, one]));
  return [...latest].map(([name, { by, at }]) => [name, h("span", { title: dateTime(at) }, by)]);
}

function facts(log) {
  const fact = (name, value) => value && h("div", { key: name }, h("dt", null, name), h("dd", null, value));
  // The key that a form sends means nothing to a reader.
  const event = !log.event?.startsWith("start:") && log.event;
  return h("dl.facts", null,
    fact("Run", h("code", null, log.run)),
    fact("Event", event && h("span", { title: event }, shortened(event, 32))),
    fact("Started", dateTime(log.started)),
    [...originFacts(log), ...actors(log)].map(([name, value]) => fact(name, value)),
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
        error.items?.map(({ number, preview }) => h("p.muted.prose", null, `Item ${number}: ${asText(preview)}`)),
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
    copyButton("result", "Copy the result", () => asText(result)),
    fileLinks(filesIn(result)));
}
