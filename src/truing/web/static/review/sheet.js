// One item beside its questions. A sheet is built ahead of its turn, so its images are ready.

import { url } from "../links.js";
import { button, element, shorten } from "./dom.js";
import { Field } from "./field.js";

const PAGE_TRIES = 3;

export class Sheet {
  seconds = 0;
  /** The ids of its tasks that have gone elsewhere since it was fetched. */
  lost = [];
  #reloads = [];

  constructor({ parts, pages, downloads, tasks, error_classes }, { ruling, finished }) {
    const words = parts.map(({ text }) => text).join(" ").trim();
    /** What to call the item once it has left the screen. Its id would give a seeded one away. */
    this.name = words ? `“${shorten(words, 60)}”` : "the document";
    this.ids = tasks.map(({ id }) => id);
    this.finished = finished;
    this.fields = tasks.map(
      (task) =>
        new Field(task, {
          ruling,
          errorClasses: error_classes,
          completed: (field) => this.#moveOn(field),
          focused: (field) => this.#point(field),
        }),
    );
    this.hasTextBox = this.fields.some(({ editor }) => editor.hasTextBox);
    this.marks = new Map();
    const item = element(
      "section",
      { class: "item", id: `item-${this.ids[0]}`, tabindex: 0, "aria-label": "Item" },
      parts.map(({ name, text }) =>
        element(
          "div",
          { class: parts.length === 1 && text.length < 400 ? "part brief" : "part" },
          name && element("h2", {}, name),
          element("p", { dir: "auto" }, text),
        ),
      ),
      pages.map((path, at) => this.#page(url(path), at + 1)),
      downloads.map((path, at) =>
        element("a", { href: url(path), download: "", class: "download" }, `Download attachment ${at + 1}`),
      ),
    );
    this.rest = button("accept-all", "Accept the rest", "Ctrl Enter", () => this.acceptAll());
    this.rest.hidden = ruling || tasks.filter(({ suggestion }) => suggestion !== null).length < 2;
    const answers = element(
      "div",
      { class: this.fields.length > 1 ? "answers several" : "answers" },
      this.fields.map(({ node }) => node),
      this.rest,
    );
    // A screen reader reads the item out as the focus arrives at its first question.
    this.fields[0].node.setAttribute("aria-describedby", item.id);
    this.node = element("div", { class: "spread" }, item, answers);
  }

  #page(address, number) {
    const sourced = this.fields.filter(({ task }) => task.region?.page === number);
    const marks = sourced.map((field) => {
      const mark = element("span", { class: "region" });
      for (const side of ["left", "top", "width", "height"]) {
        mark.style[side] = `${100 * field.task.region[side]}%`;
      }
      this.marks.set(field, mark);
      return mark;
    });
    const image = element("img", {
      loading: number > 2 && !marks.length && "lazy",
      src: address,
      alt: `Page ${number} of the item`,
      onload: () => {
        page.classList.remove("waiting");
        page.classList.toggle("slip", image.naturalHeight > 1.7 * image.naturalWidth);
        for (const field of sourced) field.showSource(image);
        if (marks.length) this.#point(this.current);
      },
      onerror: () => page.replaceWith(failure),
    });
    const page = element("div", { class: "page waiting", onclick: () => this.zoom() }, image, marks);
    let tries = 1;
    const reload = () => {
      failure.replaceWith(page);
      image.src = `${address}?try=${++tries}`;
    };
    const failure = element(
      "p",
      { class: "page failed" },
      `Page ${number} cannot be shown. If it is damaged or too complex, download the file to read it. `,
      button("again", "Try again", null, reload),
    );
    this.#reloads.push(() => failure.parentNode && tries < PAGE_TRIES && reload());
    return page;
  }

  /** Take in the server's news: the guidance for each task that can still be answered. */
  refresh(held) {
    this.lost = this.ids.filter((id) => !held[id]);
    for (const field of this.fields) if (held[field.task.id]) field.showGuidance(held[field.task.id]);
    for (const reload of this.#reloads) reload();
  }

  #point(field) {
    this.current = field;
    for (const each of this.fields) {
      each.node.classList.toggle("current", each === field);
      this.marks.get(each)?.classList.toggle("current", each === field);
    }
    this.marks.get(field)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  zoom() {
    this.node.classList.toggle("zoomed");
    this.#point(this.current);
  }

  scroll(screens) {
    const item = this.node.firstChild;
    item.scrollBy(0, screens * item.clientHeight * 0.8);
  }

  focus() {
    (this.current ?? this.fields[0]).focus();
  }

  acceptAll() {
    for (const field of this.fields) field.accept();
    const open = this.#nextOpen(this.current);
    if (open) open.focus();
    else this.#finish();
  }

  /** Come back after an undo. A document keeps its answers, and waits to be sent on purpose. */
  reopen() {
    this.reopened = this.fields.length > 1 && this.fields.every(({ given }) => given);
    if (this.fields.length === 1) this.fields[0].withdraw();
    if (!this.reopened) return;
    this.current = this.fields[0];
    this.rest.firstChild.data = "Send these answers";
    this.rest.hidden = false;
  }

  #nextOpen(from) {
    return [...this.fields.slice(this.fields.indexOf(from)), ...this.fields].find(({ given }) => !given);
  }

  #moveOn(from) {
    const following = this.reopened && (this.fields[this.fields.indexOf(from) + 1] ?? this.rest);
    const next = following || this.#nextOpen(from);
    if (next) next.focus();
    else this.#finish();
  }

  #finish() {
    const said = this.fields.map(({ task, summary }) => ({ id: task.id, wording: task.wording, summary }));
    this.finished(this, this.fields.map(({ reply }) => reply), said);
  }

  skip() {
    if (this.fields.some((field) => field.warnOfLostNote())) return;
    this.finished(this, this.ids.map((id) => ({ id, outcome: "skip" })), []);
  }
}
