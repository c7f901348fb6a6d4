// Talking to the server, and holding answers back for a moment so that they can be undone.

import { url } from "../links.js";

const UNDO_MS = 5000;
const RETRY_MS = 3000;

/** A failed request. It is `passing` when the same request may succeed later. */
class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    this.passing = ![400, 404, 409, 413, 422].includes(status);
  }
}

export async function post(path, body) {
  const text = JSON.stringify(body);
  const response = await fetch(url(path), {
    method: "POST",
    keepalive: text.length < 8000, // it outlives the page, but browsers refuse that for large bodies
    headers: {
      "Accept": "application/json",
      "Content-Type": "application/json",
      "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content,
    },
    body: text,
  }).catch(() => {
    throw new Refusal("The server cannot be reached. Trying again…", 0);
  });
  if (response.ok) return response.json();
  if ([401, 403].includes(response.status)) {
    throw new Refusal("You are signed out. Reload to sign in; your answers are kept.", 401);
  }
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(problem.error?.message ?? "The server could not do that.", response.status);
}

/**
 * Answers on their way to the server. Each waits a few seconds, during which it can be taken
 * back, and stays in the tab's storage until acknowledged, so that a reload loses nothing.
 */
export class Outbox {
  #letters;

  constructor(url, owner, { changed, failed }) {
    Object.assign(this, { url, changed, failed, key: `${url} ${owner}` });
    const unsent = JSON.parse(sessionStorage.getItem(this.key) ?? "[]");
    this.#letters = unsent.map((body) => ({ body }));
  }

  get taskIds() {
    return this.#letters.flatMap(({ body }) => body.answers.map(({ id }) => id));
  }

  /** What the latest answer that can still be undone was added with, if there is one. */
  get undoable() {
    return this.#letters.findLast(({ timer }) => timer)?.memo;
  }

  get isEmpty() {
    return !this.#letters.length;
  }

  add(body, memo) {
    const letter = { body, memo, timer: setTimeout(() => this.#send(letter), UNDO_MS) };
    this.#letters.push(letter);
    this.#store();
  }

  undo() {
    const letter = this.#letters.findLast(({ timer }) => timer);
    if (!letter) return null;
    clearTimeout(letter.timer);
    this.#drop(letter);
    return letter.memo;
  }

  flush() {
    return Promise.all(this.#letters.map((letter) => this.#send(letter)));
  }

  async #send(letter) {
    if (letter.sending || !this.#letters.includes(letter)) return;
    clearTimeout(letter.timer);
    Object.assign(letter, { timer: null, sending: true });
    this.changed();
    try {
      await post(this.url, letter.body);
      this.#drop(letter);
    } catch (refusal) {
      if (refusal.passing) setTimeout(() => this.#send(letter), RETRY_MS);
      else this.#drop(letter);
      this.failed(refusal);
    }
    letter.sending = false;
  }

  #drop(letter) {
    this.#letters = this.#letters.filter((other) => other !== letter);
    this.#store();
  }

  #store() {
    sessionStorage.setItem(this.key, JSON.stringify(this.#letters.map(({ body }) => body)));
    this.changed();
  }
}
