// The open questions of all unfinished runs.

import { h } from "../dom.js";
import { batched } from "../parts/fold.js";
import { empty, whenLoaded } from "../parts/states.js";
import { questionCard } from "../questions/card.js";
import { Questions } from "../questions/list.js";

export function inboxPage({ questions: open }) {
  const questions = new Questions();

  function list(data) {
    // An answered question keeps its place, so that the next one's buttons never slide under the pointer.
    const all = questions.all(data.questions);
    if (all.length) return batched("questions", all, (one) => questionCard(one, questions, { withRun: true }), 50);
    const explanation = "A run that needs an approval or a decision asks here.";
    return h("div.card", null, empty("inbox", "Nothing is waiting", explanation));
  }

  open.refresh();
  return {
    title: () => "Inbox",
    view: () => h("div.page.narrow", null, h("h1", null, "Inbox"), whenLoaded(open, list)),
    stop: () => questions.stop(),
  };
}
