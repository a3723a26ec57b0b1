// The variables just before the open step, and what the step made of them. The server replays the run to find them.

import { runPath } from "../api.js";
import { h, redraw, remembered } from "../dom.js";
import { asText, counted, number, sentence } from "../format.js";
import { batched, isOpen, setOpen } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { isShort, valueView } from "../parts/value.js";
import { may } from "../user.js";
import { evaluationBox } from "./evaluate.js";
import { fetched, versionOf } from "./fetched.js";

const FILTER = "Filter the variables";

export function variablesPanel() {
  const evaluation = evaluationBox();
  let filter = "";

  function list(answer, read) {
    const all = remembered("variables", answer, () => variablesIn(answer));
    const wanted = filter.trim().toLowerCase().replace(/^\$/, "");
    const shown = remembered(`variables with ${wanted}`, all, () => all.filter((one) => matches(one, wanted)));
    if (!shown.length) return h("p.muted", null, "No name or value matches. Large values are not searched.");
    return h("dl.members", null, batched(`variables ${answer.row}`, shown, (one) => variable(one, read)));
  }

  function content(node, answer, read, rowLink) {
    const oninput = (event) => {
      filter = event.target.value;
      redraw();
    };
    return [
      h("div.buttons", null,
        h("p.muted", null, moment(node, answer, rowLink)),
        h("label.search", null, icon("search"),
          h("input", { type: "search", placeholder: FILTER, "aria-label": FILTER, value: filter, oninput }))),
      answer.notes.map(warning),
      list(answer, read),
    ];
  }

  return (node, log, rowLink) => {
    const path = (query) => `${runPath(log.run)}/variables?${new URLSearchParams({ row: node.id, ...query })}`;
    const read = (query) => fetched(path(query), versionOf(log, node.row));
    const { data, error } = read();
    return h("section.variables", { "aria-label": "Variables" },
      error && warning(`The variables cannot be shown. ${sentence(error.message)}`),
      data ? content(node, data, read, rowLink) : !error && busy("Replaying the run to this step…"),
      data && may("admin") && evaluation(node, log));
  };
}

const busy = (text) => h("p.muted.busy", null, icon("running"), text);
const warning = (text) => h("div.notice.is-warning", { role: "alert" }, icon("warning"), h("p.prose", null, text));

/** Only a step has variables of its own, so the server takes the nearest for any other row. */
function moment(node, answer, rowLink) {
  if (answer.row === null) return "At the end of the run.";
  const step = answer.row === node.id ? "this step" : h("a", { href: rowLink({ id: answer.row }) }, answer.step);
  const count = Object.keys({ ...answer.changed, ...answer.large.changed }).length;
  const isKnown = count > 0 || (answer.changed && node.row.status.startsWith("success") && !answer.notes.length);
  return ["Before ", step, isKnown && `, which changed ${count ? counted(count, "variable") : "none"}`, "."];
}

/**
 * Each has a `name`, and a place `before` or `after` the step, or both. A place has its `value`, or for a large one its
 * `length`, the `query` that reads it, and how to `pick` it from that answer. Those that the step changed come first.
 */
function variablesIn(answer) {
  const { large } = answer;
  const place = (pick, length, query) => (length ? { pick, length, query } : { value: pick(answer) });
  const own = (record, name) => (record && Object.hasOwn(record, name) ? record[name] : undefined);
  const global = (group, name) => {
    const found = place((from) => own(from[group], name), own(large[group], name), { name });
    return found.length || found.value !== undefined ? found : undefined;
  };
  const names = Object.keys({ ...answer.globals, ...large.globals, ...answer.changed, ...large.changed });
  const globals = names
    .sort((one, other) => one.localeCompare(other))
    .map((name) => ({ name: `$${name}`, before: global("globals", name), after: global("changed", name) }));
  const item = { name: "Loop item", before: place(({ item }) => item, large.item, { full: true }) };
  const source = { name: "Source", before: place(({ source }) => source, large.source, { name: "Source" }) };
  const { changed = [], kept = [] } = Object.groupBy(globals, ({ after }) => (after ? "changed" : "kept"));
  return [...changed, ...("item" in answer ? [item] : []), source, ...kept];
}

function matches({ name, before, after }, wanted) {
  const values = [before, after].filter((place) => place && !place.length).map(({ value }) => asText(value));
  return [name, ...values].some((text) => text.toLowerCase().includes(wanted));
}

function variable({ name, before, after }, read) {
  const fits = (place) => !place || place.length > 0 || isShort(place.value);
  const view = (when, place) => (place ? placeView(`${when} ${name}`, place, read) : h("span.muted", null, "not set"));
  const side = (when, place) => [h("span.when", null, when), view(when, place)];
  const looks = [fits(before) && fits(after) && !isRead(name) && "short", after && "is-changed"];
  return h("div", { key: name, class: looks.filter(Boolean).join(" ") },
    h("dt", null, name, after && h("span.tag", null, before ? "changed" : "new")),
    h("dd", null, after ? [side("before", before), side("after", after)] : view("before", before)));
}

const isRead = (name) => isOpen(`large before ${name}`) || isOpen(`large after ${name}`);

function placeView(key, { value, length, query, pick }, read) {
  if (!length) return valueView(key, value);
  if (!isOpen(`large ${key}`)) {
    const onclick = () => setOpen(`large ${key}`, true);
    return h("button.button.small.more", { onclick }, `Show ${number(length)} characters`);
  }
  const { data, error } = read(query);
  if (data) return valueView(key, pick(data));
  return error ? h("p.fault", null, sentence(error.message)) : busy("Reading…");
}
