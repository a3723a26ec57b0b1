// Where a moment lies on a run's timeline, from 0 to 1.

// A wait of hours for an approval would squeeze all the work into a line, so a longer silence is drawn as a break.
const LONG_SILENCE_MS = 60_000;
const BREAK_SHARE = 0.15;
const MOST_TICKS = 3;

export function scaleOf(tree) {
  const limits = (node) => [node.start, node.end ?? node.start];
  const moments = (tree.moments ??= Float64Array.from([...tree.nodes.values()].flatMap(limits)).sort());
  const [start, latest] = [moments[0], moments.at(-1)];
  const end = Math.max(tree.log.status === "running" ? Date.now() : 0, latest, start + 1);
  const silences = [];
  moments.forEach((from, index) => {
    const to = moments[index + 1] ?? end;
    if (to - from > LONG_SILENCE_MS) silences.push({ from, to });
  });
  const busy = Math.max(silences.reduce((left, { from, to }) => left - (to - from), end - start), 1);
  const breakMs = (busy * BREAK_SHARE) / Math.sqrt(silences.length || 1);
  const at = (moment) => {
    let shown = moment - start;
    for (const { from, to } of silences) if (moment >= to) shown -= to - from - breakMs;
    return shown / (busy + breakMs * silences.length);
  };
  return {
    at,
    end,
    breaks: silences.map(({ from, to }) => ({ left: at(from), right: at(to), ms: to - from })),
    ticks: silences.length ? [] : ticksUpTo(end - start).map((ms) => ({ ms, left: at(start + ms) })),
  };
}

function ticksUpTo(total) {
  const least = total / MOST_TICKS;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max([1, 2, 3, 5, 10].find((factor) => factor * power >= least) * power, 1);
  return Array.from({ length: MOST_TICKS }, (_, index) => index * step).filter((ms) => ms < total * 0.8);
}
