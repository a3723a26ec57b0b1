// The buttons and fields that answer an open question. All that is sent is on screen when it is sent.

import { runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { parseExactly } from "../json.js";
import { Action } from "../live.js";
import { icon } from "../parts/icons.js";
import { faultsByInput, field } from "../start/field.js";
import { may, user } from "../user.js";
import { questionKey } from "./list.js";

// These outlive a page, so that a look at the run loses neither a typed reason nor an answer that waits its turn.
const drafts = new Map();
let typedName = localStorage.approver ?? "";

export function draftOf(question) {
  const key = questionKey(question);
  if (!drafts.has(key)) {
    drafts.set(key, { action: new Action(), form: null, text: "", texts: new Map(), label: "", wasSent: false });
  }
  return drafts.get(key);
}

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(({ action }) => action.isHeld)) event.preventDefault();
});

/** `onSent` is called once the server has taken or refused an answer. */
export function answering(question, onSent) {
  const draft = draftOf(question);
  if (!may("approver")) return h("p.muted", null, "Only an approver or an admin can answer this.");
  if (draft.action.isHeld) return held(draft);
  const answer = async (label, verb, details) => {
    if (draft.action.isBusy) return;
    const card = document.activeElement.closest("article");
    const body = { question: question.id, ...(user().name ? {} : { by: typedName }), ...details };
    draft.label = label;
    draft.wasSent = Boolean(await draft.action.send(`${runPath(question.run)}/${verb}`, body, { waitsItsTurn: true }));
    onSent();
    await redraw();
    // The button is about to go, and the focus would go with it.
    const hasFocus = document.activeElement === document.body || card?.contains(document.activeElement);
    if (draft.wasSent && hasFocus && card?.isConnected) card.focus({ preventScroll: true });
  };
  return (draft.form ?? choices)(question, draft, answer);
}

function held({ action, label, form, text }) {
  return h("div.notice.is-running.held", { role: "status" }, icon("running"),
    h("p", null,
      h("strong", null, `“${label}” is not sent yet. `),
      "The run is at work on another step, and takes your answer after that. Keep this tab open.",
      form && text && h("span.muted.prose", null, `\n${text}`)),
    h("button.button.small", { onclick: () => action.takeBack() }, "Take it back"));
}

function choices(question, draft, answer) {
  // The second half of a double click could land on the run's next question.
  const button = (look, label, act) =>
    h(`button.button${look}`, {
      "aria-disabled": draft.action.isBusy,
      onclick: (event) => void (event.detail < 2 && act(label)),
    }, label);
  const inDoubt = question.kind === "in_doubt";
  const open = (form) => () => {
    Object.assign(draft, { form, text: "" });
    redraw();
  };
  const given = question.inputs ? { with: Object.fromEntries(draft.texts) } : {};
  const isEdited = question.fields && [...draft.texts.keys()].some((name) => name in question.fields);
  const yes = inDoubt ? "Repeat it" : isEdited ? "Approve with changes" : "Approve";
  return [
    question.inputs && values(question, draft),
    h("div.buttons", null,
      button(".primary", yes, (label) => answer(label, "approve", given)),
      inDoubt && button(".done", "It is already done…", open(completion)),
      button(".danger", "Reject…", open(rejection)),
      nameField()),
  ];
}

/** What the approver gives or may change. A field that is left empty keeps the value that the question shows. */
function values(question, draft) {
  const faults = faultsByInput(draft.action.error?.body);
  const input = (one, index) => {
    const kept = one.name in (question.fields ?? {}) ? { default: question.fields[one.name] } : {};
    const id = `${question.run}-${question.id}-${index}`;
    return field({ ...one, schema: { ...one.schema, ...kept } }, id, draft.texts.get(one.name), faults.get(one.name),
      (text) => {
        if (text === undefined) draft.texts.delete(one.name);
        else draft.texts.set(one.name, text);
        redraw();
      });
  };
  return h("div.values", null, question.inputs.map(input));
}

function nameField() {
  const oninput = (event) => {
    localStorage.approver = typedName = event.target.value;
    redraw();
  };
  const words = { placeholder: "your name (optional)", "aria-label": "Your name, for the log" };
  if (user().name) return null;
  return h("label.approver.muted", null, "as", h("input", { ...words, value: typedName, maxlength: 64, oninput }));
}

function rejection(question, draft, answer) {
  const submit = () => answer("Reject", "reject", { reason: draft.text });
  return oneField(draft, { label: "Reason", isRequired: false, look: ".danger", verb: "Reject", submit });
}

function completion(question, draft, answer) {
  const submit = (input) => {
    let given;
    try {
      given = draft.text.trim() || isRequired ? { value: parseExactly(draft.text) } : {};
    } catch {
      input.setCustomValidity('This should be JSON, such as {"id": 7}, "text" or null.');
      input.reportValidity();
      return;
    }
    answer("It is already done", "approve", { already_done: true, ...given });
  };
  const isRequired = Boolean(question.needs_value);
  const help = isRequired
    ? "The run saves this value. Copy it from the service, or type null if it returned nothing."
    : "Without it, a later step that reads the value fails, and Resume then asks again.";
  return oneField(draft, { label: "What it returned, as JSON", help, isRequired, look: ".done", verb: "Go on", submit });
}

/** `look` is also that of the button which opened the form, and gets the focus back. */
function oneField(draft, { label, help, isRequired, look, verb, submit }) {
  const goBack = async (event) => {
    const card = event.target.closest("article");
    draft.form = null;
    await redraw();
    card.querySelector(look).focus();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    submit(event.target.querySelector("input"));
  };
  return h("form.answer", { onsubmit, onkeydown: (event) => void (event.key === "Escape" && goBack(event)) },
    h("label.field", null,
      h("strong", null, label, !isRequired && h("span.muted", null, " (optional)")),
      h("input", {
        value: draft.text,
        required: isRequired,
        ref: (input) => document.activeElement === document.body && input.focus(),
        oninput: (event) => {
          event.target.setCustomValidity("");
          draft.text = event.target.value;
          redraw();
        },
      })),
    help && h("p.muted", null, help),
    h("div.buttons", null,
      h(`button.button${look}`, { "aria-disabled": draft.action.isBusy }, verb),
      h("button.button.quiet", { type: "button", onclick: goBack }, "Back"),
      nameField()));
}
