// The server's routes. Addresses are relative, so the viewer also works under a proxy's path prefix.

class Refusal extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(message, status, faults = []) {
    super(message);
    this.status = status;
    this.faults = faults;
  }
}

/** A number that JavaScript would round or respell stays as its digits, which `JSON.stringify` writes back. */
export function parseExactly(text) {
  return JSON.parse(text, (key, value, { source }) => {
    if (typeof value !== "number" || String(value) === source) return value;
    return key === "duration_ms" && source.length < 15 ? value : JSON.rawJSON(source);
  });
}

export async function request(path, options) {
  let response, text;
  try {
    response = await fetch(path, options);
    text = await response.text();
  } catch {
    throw new Refusal("The server does not answer.", 0);
  }
  if (response.ok) return text;
  // The same address now gives the sign-in page.
  if (response.status === 401) location.reload();
  const body = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : {};
  throw new Refusal(body.error ?? `The server answered ${response.status}.`, response.status, body.faults);
}

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const text = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  return text && JSON.parse(text);
}

export const runPath = (run) => `runs/${encodeURIComponent(run)}`;
