// What shows in place of content: nothing yet, nothing at all, or a failure.

import { h } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "./icons.js";

export function empty(iconName, title, explanation, action) {
  return h("div.empty", null, icon(iconName), h("h2", null, title), h("p.muted", null, explanation), action);
}

export function whenLoaded(live, view, wayOut) {
  if (live.data && live.error?.status !== 404 && live.error?.status !== 400) return view(live.data);
  if (!live.error) return h("p.loading", null, icon("running"), "Loading…");
  const title = live.error.status === 404 ? "Not found" : "This cannot be shown";
  return empty("warning", title, sentence(live.error.message), wayOut);
}

export function failure(message, ...more) {
  return h("div.notice.is-error", { role: "alert" }, icon("error"), h("div", null, h("p.prose", null, message), more));
}
