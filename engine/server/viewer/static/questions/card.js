// One question: what it asks, and either the ways to answer it or what has become of it.

import { link } from "../address.js";
import { h } from "../dom.js";
import { asText, dateTime, relative, sentence, shortened } from "../format.js";
import { icon } from "../parts/icons.js";
import { failure } from "../parts/states.js";
import { answering, draftOf } from "./answer.js";
import { questionKey } from "./list.js";
import { subject } from "./subject.js";

const ANSWERS = {
  approved: { look: "success", title: "Approved" },
  repeat: { look: "success", title: "Marked to be repeated" },
  already_done: { look: "success", title: "Marked as already done" },
  rejected: { look: "error", title: "Rejected" },
  expired: { look: "warning", title: "Expired", note: "No answer came in time" },
  withdrawn: { look: "cancelled", title: "Withdrawn", note: "The run no longer asks this" },
};
// How a run may have ended with the question still open.
const ENDINGS = { cancelled: "was cancelled", error: "has failed", success: "has ended", removed: "has been removed" };

/** What the store says has become of the question. Null while it is open. */
export function verdictOf({ kind, answer, status, isListed }) {
  if (answer) return ANSWERS[kind === "in_doubt" && answer === "approved" ? "repeat" : answer];
  if (isListed || !ENDINGS[status]) return null;
  return { look: "cancelled", title: "Not answered", note: `The run ${ENDINGS[status]}` };
}

/** `question` comes from `questions.all`. Away from its run's page, the card says which run asks. */
export function questionCard(question, questions, { withRun = false } = {}) {
  const [key, verdict, { action, wasSent }] = [questionKey(question), verdictOf(question), draftOf(question)];
  // A wrong value is named at its field.
  const refusal = action.error?.body.faults?.length ? null : action.error?.message;
  const trouble = refusal ?? (withRun && wasSent && question.problem);
  return h("article.card.question", { key, class: verdict ? "is-cancelled" : "is-waiting", tabindex: -1 },
    heading(question, verdict, withRun),
    // On its run's page, a closed question is one line, and leaves the room to the steps.
    subject(key, verdict && !withRun ? { question: question.question } : question),
    verdict ? receipt(question, verdict, withRun) : answering(question, () => questions.lookAt(question.run)),
    verdict ? action.error?.status === 409 && notCounted() : trouble && failure(sentence(trouble)));
}

function heading(question, verdict, withRun) {
  const titles = question.kind === "in_doubt" ? ["Outcome unknown", "Write in doubt"] : ["Approval needed", "Question"];
  return h("header", null,
    h("h2", null, icon("waiting"), titles[verdict ? 1 : 0]),
    withRun && h("a", { href: link(["runs", question.run]) }, question.operation, " ", h("code", null, question.run)),
    when("asked", question.asked),
    !verdict && when("expires", question.expires));
}

function receipt({ run, by, reason, answered, with: given }, { look, title, note }, withRun) {
  const values = Object.entries(given ?? {}).map(([name, value]) => `${name} = ${shortened(asText(value), 80)}`);
  return h("p.receipt", { role: "status", class: `is-${look}` },
    h("span", null, icon(look), h("strong", null, title), by ? ` by ${by}` : `. ${note}`, reason && `: ${reason}`,
      values.length > 0 && `, with ${values.join(", ")}`),
    " ",
    when("", answered),
    withRun && h("a", { href: link(["runs", run]) }, "See how the run went on"));
}

const when = (label, time) => time && h("span.muted", { title: dateTime(time) }, `${label} ${relative(time)}`.trim());

const notCounted = () =>
  h("p.notice.is-warning", { role: "alert" }, icon("warning"), "Your answer came too late, and did not count.");
