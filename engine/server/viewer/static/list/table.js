// The rows of the list of runs.

import { link } from "../address.js";
import { h } from "../dom.js";
import { asText, dateTime, duration, elapsed, relative } from "../format.js";
import { statusBadge } from "../parts/status.js";

const HEADS = ["Status", "Operation", "Run", "Started", "Duration"];

export function runsTable(runs, search, place) {
  return h("table.runs", null,
    h("thead", null, h("tr", null, HEADS.map((head) => h("th", { scope: "col" }, head)))),
    h("tbody", null, runs.map((run) => row(run, search, place))));
}

function row(run, search, place) {
  const given = Object.entries(run.inputs).filter(([, value]) => value !== null);
  const inputs = given.map(([name, value]) => `${name}: ${asText(value)}`).join(", ");
  const hit = run.match?.row ? run.match : null;
  return h("tr", { key: run.run, "data-run": run.run, ref: place.restore },
    h("td", null, statusBadge(run.status)),
    h("td", null,
      h("p", null,
        h("a", { href: link(["runs", run.run, ...(hit ? [hit.row] : [])]) }, run.operation),
        inputs && h("span.given", null, inputs)),
      run.summary && h("p.ending", { class: run.status === "error" && "is-failure" }, run.summary),
      hit && h("p.hit", null, marked(hit.text, search))),
    h("td.mono.muted", null, run.match && !hit ? marked(run.run, search) : run.run),
    h("td", null,
      h("time", { datetime: run.started }, relative(run.started)),
      h("p.muted", null, dateTime(run.started))),
    h("td", null, duration(elapsed(run))));
}

/** The server also finds forms that this does not, such as "ß" for "ss". Those go unmarked. */
function marked(text, search) {
  const found = text.match(new RegExp(search.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "iu"));
  if (!found) return text;
  return [text.slice(0, found.index), h("mark", null, found[0]), text.slice(found.index + found[0].length)];
}
