// Answers on their way to the server. Each item's answers are one letter, which stays in the
// browser's storage until the server has recorded it, or until its refusal has been read. Any of the
// person's tabs may send any letter, since the server takes a repeat as nothing new.

import { url } from "../links.js";
import { post } from "./server.js";

const ANSWERS = "/review/answers";
const UNDO_MS = 5000;
const RETRY_MS = 3000;

export class Outbox {
  /** How many items that were answered in this tab the server has recorded. */
  saved = 0;
  #own = new Map(); // this tab's letters, each with its sheet and, while it can be undone, a timer
  #sending = new Map();

  constructor(owner, { changed, settled }) {
    Object.assign(this, { changed, settled, prefix: `${JSON.stringify([url(ANSWERS), owner])} ` });
    addEventListener("storage", ({ key, newValue }) => {
      this.#tally();
      if (key?.startsWith(this.prefix) && !newValue) settled();
    });
    setInterval(() => this.retry(), RETRY_MS);
  }

  get #letters() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    return keys.map((key) => this.#find(key)).filter(Boolean).sort((a, b) => a.time - b.time);
  }

  #find(key) {
    return JSON.parse(localStorage.getItem(key));
  }

  get unsent() {
    return this.#letters.filter(({ refused }) => !refused);
  }

  /** The letters that the server would not take. `refused` has its reasons, by the task's id. */
  get refused() {
    return this.#letters.filter(({ refused }) => refused);
  }

  /** The latest letter that can still be undone. */
  get undoable() {
    const [key] = [...this.#own].findLast(([, { timer }]) => timer) ?? [];
    return key && this.#find(key);
  }

  /** Keep `answers` and send them shortly. `said` describes each to a person; a skip has none. */
  add(sheet, answers, said) {
    const key = this.prefix + crypto.getRandomValues(new Uint32Array(2)).join("-");
    const timer = setTimeout(() => this.#send(key), UNDO_MS);
    this.#own.set(key, { sheet, timer, counts: said.length > 0 });
    this.#put({ key, body: { answers, seconds: sheet.seconds }, item: sheet.name, said, time: Date.now() });
  }

  /** Take the latest letter back, and give its sheet. */
  undo() {
    const key = this.undoable?.key;
    if (!key) return null;
    const { sheet, timer } = this.#own.get(key);
    clearTimeout(timer);
    this.#own.delete(key);
    this.remove(key);
    return sheet;
  }

  remove(key) {
    localStorage.removeItem(key);
    this.#tally();
  }

  /** Send what has failed before, and what a tab that is gone has left. */
  retry() {
    const isDue = ({ key, tried, time }) => tried || (!this.#own.has(key) && Math.abs(Date.now() - time) > 2 * UNDO_MS);
    return Promise.all(this.unsent.filter(isDue).map(({ key }) => this.#send(key)));
  }

  /** Send this tab's letters too, without waiting for an undo. */
  flush() {
    return Promise.all([...[...this.#own.keys()].map((key) => this.#send(key)), this.retry()]);
  }

  #send(key) {
    if (!this.#sending.has(key)) this.#sending.set(key, this.#deliver(key).finally(() => this.#sending.delete(key)));
    return this.#sending.get(key);
  }

  async #deliver(key) {
    const [own, letter] = [this.#own.get(key), this.#find(key)];
    if (own) own.timer = clearTimeout(own.timer);
    if (!letter || letter.refused) return;
    this.#put({ ...letter, tried: true });
    const reply = await post(ANSWERS, letter.body);
    if (!reply || !this.#find(key)) return;
    const refused = reply.refused ?? Object.fromEntries(letter.said.map(({ id }) => [id, reply.invalid]));
    if (!letter.said.some(({ id }) => refused[id])) return this.remove(key);
    this.#put({ ...letter, refused });
    this.settled();
  }

  #put(letter) {
    localStorage.setItem(letter.key, JSON.stringify(letter));
    this.#tally();
  }

  /** Count this tab's letters that have been recorded, whichever tab sent them. */
  #tally() {
    for (const [key, { counts }] of this.#own) {
      const letter = this.#find(key);
      if (!letter && counts) this.saved += 1;
      if (!letter || letter.refused) this.#own.delete(key);
    }
    this.changed();
  }
}
