// The open questions of all waiting runs.

import { link } from "../address.js";
import { h, redraw } from "../dom.js";
import { batched } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { questionCards } from "../parts/question.js";
import { empty, whenLoaded } from "../parts/states.js";

export function inboxPage({ questions }) {
  let latest = null;
  const card = questionCards({
    withRun: true,
    onAnswered(question, verb) {
      latest = { ...question, verdict: verb === "approve" ? "Approved." : "Rejected." };
      redraw();
    },
  });
  const receipt = () =>
    h("div.notice.is-success", null, icon("done"),
      h("p", null, `${latest.verdict} `, h("a", { href: link(["runs", latest.run]) }, `See how ${latest.operation} went on`)));
  const list = (data) =>
    data.questions.length
      ? batched("questions", data.questions, card, 50)
      : h("div.card", null, empty("inbox", "Nothing is waiting", "A run that needs an approval or a decision asks here."));
  questions.refresh();
  return {
    title: () => "Inbox",
    view: () =>
      h("div.page.narrow", null,
        h("div.title", null, h("h1", null, "Inbox"), h("div", { role: "status" }, latest && receipt())),
        whenLoaded(questions, list)),
  };
}
