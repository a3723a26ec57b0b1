// The requests and responses of the open row. They are fetched only for that row, because they can be large.

import { runPath } from "../api.js";
import { h } from "../dom.js";
import { asText, duration, isRecord, shortened, words } from "../format.js";
import { inOrder } from "../json.js";
import { batched, fold } from "../parts/fold.js";
import { failure } from "../parts/states.js";
import { members } from "../parts/value.js";
import { fetched, liveVersionOf } from "./fetched.js";

// The journal's own bookkeeping.
const HIDDEN_KINDS = ["fork", "join", "question"];
// The states of a request that the run no longer builds on.
const SUPERSEDED = {
  discarded: "The run no longer counts this request: a resume went back to before it, or the run was cancelled first.",
  set_aside: "A resume went back to before this write. It was not undone, and will not be sent again unasked.",
};

export function requestsOf({ id, row }, log, { saysNone = true } = {}) {
  const { data, error } = fetched(`${runPath(log.run)}/effects/${id}`, liveVersionOf(log, row));
  if (!data) return error && failure(`The requests cannot be shown: ${error.message}`);
  const effects = data.effects.filter(({ kind }) => !HIDDEN_KINDS.includes(kind));
  const current = effects.filter(({ state }) => !SUPERSEDED[state]);
  // The errors of earlier attempts are listed with the attempts.
  const isLast = (effect) => effect === current.at(-1);
  const isNotable = (effect) => (effect.attempt ? isLast(effect) : current.length === 1 || !!effect.error);
  const isShown = (effect) => effects.length === 1 || (!SUPERSEDED[effect.state] && isNotable(effect));
  const opened = (effect) => effectFold(effect, isShown(effect), row.status === "running");
  const none = row.status === "waiting" ? "It is waiting." : "Nothing more was recorded here.";
  if (!effects.length) return saysNone && h("p.muted", null, none);
  return h("section", null, h("h3", null, "Requests"), batched(`requests ${id}`, effects, opened, 30));
}

function standing({ state, duration_ms }, isRunning) {
  if (state === "started") return isRunning ? "no answer yet" : "no answer";
  return SUPERSEDED[state] ? words(state) : duration(duration_ms);
}

function effectFold(effect, atFirst, isRunning) {
  const key = `effect ${effect.id}`;
  const { request, response } = effect;
  const gist = request?.url ? `${asText(request.method ?? "")} ${asText(request.url)}` : asText(request ?? "");
  const summary = [
    h("span.tag", null, effect.kind),
    h("code.gist", null, shortened(gist, 200)),
    effect.attempt && h("span.muted.aside", null, `attempt ${effect.attempt}`),
    effect.error && h("span.fault", null, "failed"),
    h("span.muted.aside", null, standing(effect, isRunning)),
  ];
  const side = (title, value) =>
    value !== null && [h("h3", null, title), members(`${key} ${title}`, withoutBlanks(value))];
  const content = () => [
    SUPERSEDED[effect.state] && h("p.muted", null, SUPERSEDED[effect.state]),
    side("Request", request),
    side("Response", response),
    response === null && effect.error && failure(effect.error),
  ];
  return fold(key, summary, content, { atFirst, look: SUPERSEDED[effect.state] ? "superseded" : "" });
}

function withoutBlanks(value) {
  const isBlank = (item) => item === null || (isRecord(item) && !Object.keys(item).length);
  return isRecord(value) ? inOrder(Object.entries(value).filter(([, item]) => !isBlank(item))) : value;
}
