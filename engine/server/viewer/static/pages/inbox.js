// The open questions of all waiting runs.

import { h } from "../dom.js";
import { batched } from "../parts/fold.js";
import { questionCards, questionKey } from "../parts/question.js";
import { empty, whenLoaded } from "../parts/states.js";

export function inboxPage({ questions }) {
  const card = questionCards({ withRun: true });
  // An answered question keeps its place, so that the next one's buttons never slide under the pointer.
  const seen = new Map();

  function list(data) {
    const open = new Set(data.questions.map(questionKey));
    for (const question of data.questions) seen.set(questionKey(question), question);
    if (seen.size) return batched("questions", [...seen], ([key, question]) => card(question, open.has(key)), 50);
    const explanation = "A run that needs an approval or a decision asks here.";
    return h("div.card", null, empty("inbox", "Nothing is waiting", explanation));
  }

  questions.refresh();
  return {
    title: () => "Inbox",
    view: () => h("div.page.narrow", null, h("h1", null, "Inbox"), whenLoaded(questions, list)),
  };
}
