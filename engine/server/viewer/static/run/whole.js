// The log keeps only the start of a long value. The server works out the rest when someone asks for it.

import { runPath } from "../api.js";
import { h } from "../dom.js";
import { sentence, words } from "../format.js";
import { isOpen, setOpen } from "../parts/fold.js";
import { icon } from "../parts/icons.js";
import { fetched, versionOf } from "./fetched.js";

const LIST = new Intl.ListFormat("en");

/** The row with its whole values once they have been asked for, and an `offer` that asks or says why it cannot. */
export function wholeRow({ id, row }, log, { atOnce = false } = {}) {
  if (!row.cut?.length) return { row };
  const [key, names] = [`whole ${id}`, LIST.format(row.cut.map(words))];
  if (!isOpen(key, atOnce)) {
    const onclick = () => setOpen(key, true);
    return { row, offer: h("button.button.small.more", { onclick }, `Show the whole ${names}`) };
  }
  const { data, error } = fetched(`${runPath(log.run)}/rows/${id}`, versionOf(log, row));
  const reason = data ? data.cut_because : error?.message;
  const note = reason && h("p.muted.prose", null, `Only the start can be shown. ${sentence(reason)}`);
  if (!data) return { row, offer: note || h("p.muted.busy", null, icon("running"), `Reading the whole ${names}…`) };
  return { row: { ...row, ...Object.fromEntries(row.cut.map((name) => [name, data[name]])) }, offer: note };
}
