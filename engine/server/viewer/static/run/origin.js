// Where a run comes from: the version of its project, and the run that it is a fork of.

import { link } from "../address.js";
import { h } from "../dom.js";

const COMMIT_CHARS = 12;

/** Pairs of a name and a value, which is false if the run has no such thing. */
export function originFacts({ version, forked_from: parent }) {
  const commit = version?.commit && [
    h("code", { title: version.commit }, version.commit.slice(0, COMMIT_CHARS)),
    version.modified !== false && (version.modified ? " with changes" : " perhaps with changes"),
  ];
  return [
    ["Version", commit],
    ["Forked from", parent && rowOfParent(parent)],
  ];
}

const rowOfParent = ({ run, row }) => h("a.mono", { href: link(["runs", run, row]) }, `${run}, row ${row}`);
