// Talking to the server.

import { url } from "../links.js";

const PATIENCE_MS = 20000;
const UNREACHABLE = "The server cannot be reached. Trying again…";

/** Why the latest request failed, or "". It is announced as a `trouble` event on the window. */
export let trouble = "";

function report(message) {
  trouble = message;
  dispatchEvent(new Event("trouble"));
}

/** Give the reply, or null if the request failed. A body that can never be taken gives `{ invalid }`. */
export async function post(path, body) {
  const text = JSON.stringify(body);
  let response, reply;
  try {
    response = await fetch(url(path), {
      method: "POST",
      keepalive: text.length < 8000, // it outlives the page, but browsers refuse that for large bodies
      signal: AbortSignal.timeout(PATIENCE_MS),
      headers: {
        "Accept": "application/json",
        "Content-Type": "application/json",
        "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content,
      },
      body: text,
    });
    reply = await response.json();
  } catch {
    report(UNREACHABLE);
    return null;
  }
  const reason = reply.error?.message ?? UNREACHABLE;
  const signedOut = [401, 403].includes(response.status);
  report(response.ok ? "" : signedOut ? `${reason} Nothing more is saved until you reload this page.` : reason);
  if (response.ok) return reply;
  return [400, 413].includes(response.status) ? { invalid: reason } : null;
}
