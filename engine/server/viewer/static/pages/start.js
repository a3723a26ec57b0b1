// The form that starts an operation. Fields are sent as the text that was typed, and the server reads each by its
// schema, so no number passes through JavaScript.

import { link } from "../address.js";
import { h, redraw } from "../dom.js";
import { counted, sentence } from "../format.js";
import { Action, Live } from "../live.js";
import { icon } from "../parts/icons.js";
import { empty, failure } from "../parts/states.js";
import { Draft } from "../start/draft.js";
import { faultsByInput, field, syntaxFaults } from "../start/field.js";
import { isUploading } from "../start/upload.js";
import { may } from "../user.js";

const CHANGES_PAUSE_MS = 3000;
const NAMED_FILES = 5;
// With these, the request may have reached the server although no answer came back.
const UNANSWERED = [0, 502, 504];
const MAY_HAVE_STARTED = "The run may have started. Press Start again: with the same inputs, it will not start twice.";

export function startPage({ project }, wanted) {
  const action = new Action();
  const changes = new Live("project/changes", () => CHANGES_PAUSE_MS);
  const changedFiles = () => changes.data?.files ?? [];
  const chosen = () => project.data.operations.find(({ name }) => wanted === undefined || name === wanted);
  let [draft, faults, wasOlder] = [null, new Map(), false];

  async function submit(event) {
    event.preventDefault();
    const { name, inputs } = chosen();
    const given = inputs.filter((input) => draft.texts.has(input.name));
    const checked = given.map((input) => [input.name, syntaxFaults(input, draft.texts.get(input.name))]);
    faults = new Map(checked.filter(([, lines]) => lines.length));
    if (!faults.size && !action.isBusy && !isUploading()) {
      const values = Object.fromEntries(given.map((input) => [input.name, draft.texts.get(input.name)]));
      draft.save();
      // The server refuses to start on older files, unless the reader has been told of them.
      const body = { operation: name, inputs: values, key: draft.key, only_current: !changedFiles().length };
      const started = await action.send("runs", body);
      if (started) {
        draft.started();
        if (event.target.isConnected) location.assign(link(["runs", started.run]));
      }
      faults = faultsByInput(action.error?.body);
    }
    await redraw();
    event.target.querySelector("[aria-invalid=true]")?.focus();
  }

  function trouble() {
    const { error } = action;
    const isBesideFields = error?.body.names?.every((name) => chosen().inputs.some((input) => input.name === name));
    if (!error || error.body.changed_files || isBesideFields) return null;
    return failure(sentence(error.message), UNANSWERED.includes(error.status) && h("p", null, MAY_HAVE_STARTED));
  }

  function olderFiles() {
    const [files, wasRefused] = [changedFiles(), action.error?.body.changed_files];
    const more = files.length > NAMED_FILES ? ` and ${files.length - NAMED_FILES} more` : "";
    return h("div.notice.is-warning", { role: "alert" }, icon("warning"),
      h("p.prose", null,
        h("strong", null, `${wasRefused ? "Nothing was started. " : ""}The server has older files. `),
        h("code", null, files.slice(0, NAMED_FILES).join(", ")), `${more} changed after it read them. `,
        project.data.reloads ? "It takes them once they are valid." :
          ["Restart ", h("code", null, "studiolo serve"), " to run the current ones."]));
  }

  function form(operation) {
    if (!operation) return h("div.card", null, empty("search", "There is no such operation", "Choose another."));
    if (draft?.inputs !== operation.inputs) draft = new Draft(project.data.name, operation);
    const input = (one, index) =>
      field(one, `input-${index}`, draft.texts.get(one.name), faults.get(one.name), (text) => {
        draft.set(one.name, text);
        redraw();
      });
    const clear = () => {
      draft.clear();
      [faults, action.error] = [new Map(), null];
      redraw();
    };
    const isOlder = changedFiles().length > 0;
    // The server has been restarted, and its operations may take other inputs now.
    if (wasOlder && !isOlder) project.refresh();
    wasOlder = isOlder;
    return h("form.card.inputs", { onsubmit: submit, onkeydown: submitOnControlEnter, novalidate: true },
      h("div", null, h("h2", null, operation.name), h("p.muted.prose", null, operation.description)),
      operation.inputs.length ? operation.inputs.map(input) : h("p.muted", null, "It takes no inputs."),
      isOlder && olderFiles(),
      trouble(),
      h("div.buttons", null,
        h("button.button", { class: !isOlder && "primary", "aria-disabled": action.isBusy || isUploading() },
          icon("play"), isOlder ? "Start with the older files" : "Start"),
        draft.texts.size > 0 && h("button.button.quiet", { type: "button", onclick: clear }, "Clear")));
  }

  const choice = (operation) =>
    h("a", { href: link(["start", operation.name]), "aria-current": operation === chosen() },
      h("span", null, operation.name),
      operation.inputs.length > 0 && h("span.muted", null, counted(operation.inputs.length, "input")));
  const operations = () => h("nav", { "aria-label": "Operations" }, project.data.operations.map(choice));
  const content = () =>
    may("admin")
      ? h("div.start", null, operations(), form(chosen()))
      : h("div.card", null, empty("play", "Only an admin can start a run", "Ask one, or sign in with another token."));
  project.refresh();
  return {
    title: () => "Start a run",
    view: () => h("div.page.narrow", null, h("h1", null, "Start a run"), content()),
    stop: () => changes.stop(),
  };
}

function submitOnControlEnter(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
