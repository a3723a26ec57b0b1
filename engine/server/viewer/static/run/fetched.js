// What the page reads only while it is on screen, such as the requests of the open row.

import { request } from "../api.js";
import { redraw, remembered } from "../dom.js";
import { parseExactly } from "../json.js";

// Someone who types, or holds an arrow key down, wants none of the answers on the way.
const SETTLE_MS = 120;
const AGAIN_MS = 2000;

/** Call this at every redraw. It gives `{data, error}`, and reads again when `version` changes. */
export function fetched(path, version) {
  const state = remembered(`fetched ${path}`, path, () => rest({ data: null, error: null }, SETTLE_MS));
  if (!state.isBusy && state.version !== version) read(state, path, version);
  return state;
}

function rest(state, ms) {
  setTimeout(() => {
    state.isBusy = false;
    redraw();
  }, ms);
  return Object.assign(state, { isBusy: true });
}

async function read(state, path, version) {
  state.isBusy = true;
  try {
    const text = await request(path);
    if (text !== state.text) state.data = parseExactly(text);
    Object.assign(state, { text, version, error: null, isBusy: false });
  } catch (error) {
    Object.assign(state, { error, version, isBusy: false });
    const isPassing = error.status === 0 || error.status === 429 || error.status > 500;
    if (isPassing) rest(state, AGAIN_MS).version = undefined;
  }
  redraw();
}

/** It changes whenever more may be known about the row. A resume can add to a row and leave its status as it was. */
export const versionOf = (log, row) => `${log.status} ${log.duration_ms} ${row.status}`;

/** As `versionOf`, for what also grows while the row is at work. */
export function liveVersionOf(log, row) {
  return row.status === "running" ? Math.floor(Date.now() / AGAIN_MS) : versionOf(log, row);
}
