// The rows of a run in which a text occurs. The page has the log, and the server searches all that the log leaves out.

import { runPath } from "../api.js";
import { remembered } from "../dom.js";
import { namedValues, words } from "../format.js";
import { fetched, liveVersionOf } from "./fetched.js";
import { itemName } from "./tree.js";

/** `found` has the rows' ids, each with an excerpt if the server gave one. It is a new map only after a change. */
export function matchesIn(tree, text) {
  const { log } = tree;
  const path = `${runPath(log.run)}/matches?${new URLSearchParams({ text })}`;
  const { data, error } = fetched(path, liveVersionOf(log, log));
  const inLog = remembered(`matches in the log ${text}`, tree, () => idsInLog(tree, text.toLowerCase()));
  const found = remembered(`matches ${text} ${data?.matches.length}`, inLog, () => {
    const excerpts = (data?.matches ?? []).filter(({ row }) => tree.nodes.has(row)).map(({ row, text }) => [row, text]);
    return new Map([...inLog.map((id) => [id, ""]), ...excerpts]);
  });
  return { found, isComplete: data !== null, error };
}

function idsInLog(tree, text) {
  const matches = ({ id, row, beginsItem }) => {
    if (text === `row ${id}` || (beginsItem && text === itemName(row.item))) return true;
    const { name, status, error, inputs, log = [] } = row;
    const texts = [name, status, words(status), error, namedValues(inputs), beginsItem ? row.item.preview : ""];
    return [...texts, ...log.map((message) => message.text)].some((one) => one?.toLowerCase().includes(text));
  };
  return [...tree.nodes.values()].filter(matches).map(({ id }) => id);
}
