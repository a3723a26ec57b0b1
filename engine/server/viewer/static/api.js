// The server's routes. Addresses are relative, so the viewer also works under a proxy's path prefix.

import { parseExactly } from "./json.js";

class Refusal extends Error {
  /** `status` is 0 if there was no answer. `body` is all that the server said. */
  constructor(message, status, body = {}) {
    super(message);
    this.status = status;
    this.body = body;
  }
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
  throw new Refusal(body.error ?? `The server answered ${response.status}.`, response.status, body);
}

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const text = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  return text && parseExactly(text);
}

export const runPath = (run) => `runs/${encodeURIComponent(run)}`;

/** For a request that must take effect once, however often it is sent. `randomUUID` would need HTTPS. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
