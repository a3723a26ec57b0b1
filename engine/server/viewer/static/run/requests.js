// The requests and responses of the open row. They are fetched only for that row, because they can be large.

import { runPath } from "../api.js";
import { h } from "../dom.js";
import { asText, duration, isRecord, shortened } from "../format.js";
import { Live } from "../live.js";
import { batched, fold } from "../parts/fold.js";
import { failure } from "../parts/states.js";
import { members } from "../parts/value.js";

const RUNNING_PAUSE_MS = 2000;
// Someone who holds an arrow key down wants none of the rows on the way.
const SETTLE_MS = 120;
// The journal's own bookkeeping.
const HIDDEN_KINDS = ["fork", "join", "question"];
const STATES = { started: "no answer yet", discarded: "discarded by a resume", set_aside: "set aside by a resume" };

export function requestsOf() {
  let [live, shown, timer] = [null, {}, null];

  function stop() {
    clearTimeout(timer);
    live?.stop();
  }

  function view(run, { id, row }, { saysNone = true } = {}) {
    if (shown.id !== id || shown.status !== row.status) {
      stop();
      if (shown.id !== id) live = null;
      shown = { id, status: row.status };
      timer = setTimeout(() => {
        const path = `${runPath(run)}/effects/${id}`;
        if (live) live.follow(path);
        else live = new Live(path, () => (shown.status === "running" ? RUNNING_PAUSE_MS : null));
      }, SETTLE_MS);
    }
    if (live?.error && !live.data) return failure(`The requests cannot be shown: ${live.error.message}`);
    const effects = live?.data?.effects.filter(({ kind }) => !HIDDEN_KINDS.includes(kind)) ?? [];
    const opened = (effect) => effectFold(effect, effects.length === 1 || !!effect.error);
    const none = row.status === "waiting" ? "It waits for an answer." : "Nothing more was recorded here.";
    if (!effects.length) return saysNone && live?.data && h("p.muted", null, none);
    return h("section", null, h("h3", null, "Requests"), batched(`requests ${id}`, effects, opened, 30));
  }

  return { view, stop };
}

function effectFold(effect, atFirst) {
  const key = `effect ${effect.id}`;
  const { request, response } = effect;
  const gist = request?.url ? `${asText(request.method ?? "")} ${asText(request.url)}` : asText(request ?? "");
  const summary = [
    h("span.tag", null, effect.kind),
    h("code.gist", null, shortened(gist, 200)),
    effect.error && h("span.fault", null, "failed"),
    h("span.muted.aside", null, STATES[effect.state] ?? duration(effect.duration_ms)),
  ];
  const side = (title, value) =>
    value !== null && [h("h3", null, title), members(`${key} ${title}`, withoutBlanks(value))];
  const content = () => [
    side("Request", request),
    side("Response", response),
    response === null && effect.error && failure(effect.error),
  ];
  return fold(key, summary, content, { atFirst });
}

function withoutBlanks(value) {
  const isBlank = (item) => item === null || (isRecord(item) && !Object.keys(item).length);
  return isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, item]) => !isBlank(item))) : value;
}
