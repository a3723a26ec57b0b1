// Numbers, times and values as text.

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
export const isRecord = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON(value);

// Pages ask for the text of a large value at every redraw, and nothing changes a value that the server gave.
const texts = new WeakMap();

export function asJson(value) {
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  if (!texts.has(value)) texts.set(value, JSON.stringify(value));
  return texts.get(value);
}

export const asText = (value) => (typeof value === "string" ? value : asJson(value));

export function namedValues(record) {
  const entries = isRecord(record) ? Object.entries(record) : [];
  return entries.map(([name, value]) => `${name}: ${asJson(value)}`).join(", ");
}

export function duration(ms) {
  if (ms === null || ms === undefined) return "";
  if (ms < 999.5) return ms < 1 ? "<1 ms" : `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 2 : 1))} s`;
  const seconds = Math.round(ms / 1000);
  const pair = (size, unit, smallSize, smallUnit) => {
    const rest = Math.floor((seconds % size) / smallSize);
    return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
  };
  if (seconds < 3600) return pair(60, "min", 1, "s");
  return seconds < 86_400 ? pair(3600, "h", 60, "min") : pair(86_400, "d", 3600, "h");
}

/** How long a run or a row took, or has taken so far. */
export function elapsed({ status, started, duration_ms }) {
  return status === "running" ? Math.max(Date.now() - Date.parse(started), 0) : duration_ms;
}

const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000]];

export const dateTime = (timestamp) => DATE_TIME.format(new Date(timestamp));

export function relative(timestamp) {
  const ahead = Date.parse(timestamp) - Date.now();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ahead) >= size) ?? [];
  if (unit) return RELATIVE.format(Math.round(ahead / size), unit);
  return ahead > 2000 ? "in under a minute" : "just now";
}

export function totals({ input_tokens, output_tokens, cost, ...others }) {
  const tokens = input_tokens === undefined ? [] : [`${number(input_tokens)} in`, `${number(output_tokens ?? 0)} out`];
  const more = Object.entries(others).map(([name, value]) => `${asText(value)} ${words(name)}`);
  // A number such as 0.0 or 5e-05 arrives as it is written.
  const amount = Number(asText(cost ?? 0));
  const dollars = amount ? [`$${amount.toFixed(amount >= 1 ? 2 : amount >= 0.001 ? 4 : 6)}`] : [];
  return [...tokens, ...more, ...dollars].join(" · ");
}
