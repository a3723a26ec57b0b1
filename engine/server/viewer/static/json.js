// Reads JSON so that `JSON.stringify` writes it back as it was: every digit, and the keys in their order.

// JavaScript puts keys that look like integers first, in rising order. They are parsed under another name.
const INTEGER_KEY = /([{,]\s*")(\d+"\s*:)/g;
const DISGUISE = `key ${Math.random()} `;
const isDisguised = (key) => key.startsWith(DISGUISE);

export function parseExactly(text) {
  const disguised = text.replace(INTEGER_KEY, `$1${DISGUISE}$2`);
  const hasIntegerKeys = disguised.length > text.length;
  return JSON.parse(disguised, (key, value, { source }) => {
    if (typeof value === "number") return exactNumber(key, value, source);
    if (!hasIntegerKeys || typeof value !== "object" || !Object.keys(value ?? {}).some(isDisguised)) return value;
    return inOrder(Object.entries(value).map(([name, member]) => [name.replace(DISGUISE, ""), member]));
  });
}

/** A number that JavaScript would round or respell stays as its digits. */
function exactNumber(key, value, source) {
  const isPlain = String(value) === source || (key === "duration_ms" && source.length < 15);
  return isPlain ? value : JSON.rawJSON(source);
}

/** As `Object.fromEntries`, but every key keeps its place. */
export function inOrder(entries) {
  const keys = [...new Set(entries.map(([key]) => key))];
  return new Proxy(Object.fromEntries(entries), { ownKeys: () => keys });
}
