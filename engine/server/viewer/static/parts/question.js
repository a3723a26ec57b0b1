// An open question, with the buttons that answer it.

import { link } from "../address.js";
import { runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { dateTime, relative, sentence } from "../format.js";
import { Action } from "../live.js";
import { icon } from "./icons.js";
import { failure } from "./states.js";

// These could make a question read as another.
const DIRECTION_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;
const spelledOut = (text) => text.replace(DIRECTION_MARKS, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

/** Gives the view of a question, which keeps what has been typed for each. `onAnswered(question, verb)` follows one. */
export function questionCards({ withRun = false, onAnswered = () => {} } = {}) {
  const drafts = new Map();
  return (question) => {
    const key = `${question.run} ${question.id}`;
    if (!drafts.has(key)) drafts.set(key, { action: new Action(), reason: null });
    const draft = drafts.get(key);
    const answer = async (verb, details) => {
      const body = { question: question.id, by: localStorage.approver ?? "", ...details };
      if (!(await draft.action.send(`${runPath(question.run)}/${verb}`, body))) return;
      onAnswered(question, verb);
      if (document.activeElement === document.body) document.querySelector("main").focus({ preventScroll: true });
    };
    return h("article.card.question.is-waiting", { key },
      heading(question, withRun),
      h("p.prose", null, spelledOut(question.question)),
      draft.reason === null ? choices(question, draft, answer) : rejection(draft, answer),
      draft.action.error && failure(sentence(draft.action.error.message)));
  };
}

function heading(question, withRun) {
  const when = (label, time) => time && h("span.muted", { title: dateTime(time) }, `${label} ${relative(time)}`);
  return h("header", null,
    h("h2", null, icon("waiting"), question.kind === "in_doubt" ? "Outcome unknown" : "Approval needed"),
    withRun && h("a", { href: link(["runs", question.run]) }, question.operation, " ", h("code", null, question.run)),
    when("asked", question.asked),
    when(Date.parse(question.expires) < Date.now() ? "expired" : "expires", question.expires));
}

function choices(question, draft, answer) {
  const button = (look, label, onclick) => h(`button.button${look}`, { onclick, "aria-disabled": draft.action.isBusy }, label);
  const inDoubt = question.kind === "in_doubt";
  const askWhy = () => {
    draft.reason = "";
    redraw();
  };
  return h("div.buttons", null,
    button(".primary", inDoubt ? "Repeat it" : "Approve", () => answer("approve")),
    inDoubt && button("", "It is already done", () => answer("approve", { already_done: true })),
    button(".danger", "Reject…", askWhy),
    h("label.approver.muted", null, "as",
      h("input", {
        value: localStorage.approver ?? "",
        placeholder: "your name (optional)",
        "aria-label": "Your name, for the log",
        maxlength: 100,
        oninput: (event) => {
          localStorage.approver = event.target.value;
          redraw();
        },
      })));
}

function rejection(draft, answer) {
  const goBack = async (event) => {
    const card = event.target.closest("article");
    draft.reason = null;
    await redraw();
    card.querySelector(".danger").focus();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    answer("reject", { reason: draft.reason });
  };
  return h("form.buttons", { onsubmit, onkeydown: (event) => void (event.key === "Escape" && goBack(event)) },
    h("input.reason", {
      placeholder: "Reason (optional)",
      "aria-label": "Reason",
      ref: (input) => input.focus(),
      oninput: (event) => void (draft.reason = event.target.value),
    }),
    h("button.button.danger", { "aria-disabled": draft.action.isBusy }, "Reject"),
    h("button.button.quiet", { type: "button", onclick: goBack }, "Back"));
}
