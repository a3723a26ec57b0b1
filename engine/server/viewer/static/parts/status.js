// A status is always spelt out or drawn as its own shape, never told by colour alone.

import { h } from "../dom.js";
import { sentence, words } from "../format.js";
import { icon } from "./icons.js";

const LOOKS = {
  not_run: "cancelled",
  success_with_info: "success",
  success_with_warning: "warning",
  success_with_child_error: "warning",
};

/** The name of a status's icon, and of the class that colours it. */
export const lookOf = (status) => LOOKS[status] ?? status;

export function statusBadge(status) {
  return h("span.status", { class: `is-${lookOf(status)}` }, icon(lookOf(status)), sentence(words(status)));
}
