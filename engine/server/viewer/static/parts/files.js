// Links to the files in a value of the open run.

import { currentAddress } from "../address.js";
import { runPath } from "../api.js";
import { h } from "../dom.js";
import { isRecord } from "../format.js";

const MOST_LINKS = 20;
export const isFile = (value) =>
  isRecord(value) && Object.keys(value).join() === "name,type,size,sha256" && /^[0-9a-f]{64}$/.test(value.sha256);

export function filesIn(value, found = []) {
  if (isFile(value)) found.push(value);
  else if (Array.isArray(value) || isRecord(value)) {
    for (const member of Object.values(value)) if (found.length < MOST_LINKS) filesIn(member, found);
  }
  return found;
}

export function fileLinks(files) {
  const [page, run] = currentAddress().parts;
  const href = ({ name, sha256 }) => `${runPath(run)}/files/${sha256}?${new URLSearchParams({ name })}`;
  const link = (file) => h("a.button.small", { href: href(file), target: "_blank" }, `Download ${file.name}`);
  return page === "runs" && run && files.length > 0 && h("div.buttons.files", null, files.map(link));
}
