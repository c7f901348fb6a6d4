// One item beside its questions. A sheet is built ahead of its turn, so its images are ready.

import { url } from "../links.js";
import { element } from "./dom.js";
import { Field } from "./field.js";

export class Sheet {
  seconds = 0;

  constructor({ parts, pages, downloads, tasks }, { finished, ...settings }) {
    this.ids = tasks.map(({ id }) => id);
    this.finished = finished;
    this.fields = tasks.map(
      (task) =>
        new Field(task, {
          ...settings,
          completed: (field) => this.#moveOn(field),
          focused: (field) => this.#point(field),
        }),
    );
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
    const answers = element(
      "div",
      { class: this.fields.length > 1 ? "answers several" : "answers" },
      this.fields.map(({ node }) => node),
      !settings.ruling &&
        tasks.filter(({ suggestion }) => suggestion !== null).length > 1 &&
        element(
          "button",
          { type: "button", class: "accept-all", onclick: () => this.acceptAll() },
          "Accept the rest",
          element("kbd", { "aria-hidden": "true" }, "Ctrl Enter"),
        ),
    );
    // A screen reader reads the item out as the focus arrives at its first question.
    this.fields[0].node.setAttribute("aria-describedby", item.id);
    this.node = element("div", { class: "spread" }, item, answers);
  }

  #page(url, number) {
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
      src: url,
      alt: `Page ${number} of the item`,
      onload: () => {
        page.classList.remove("waiting");
        page.classList.toggle("slip", image.naturalHeight > 1.7 * image.naturalWidth);
        for (const field of sourced) field.showSource(image);
        if (marks.length) this.#point(this.current);
      },
      onerror: () => page.replaceChildren(`Page ${number} cannot be shown: it is damaged or too complex. Download the file to read it.`),
    });
    const page = element("div", { class: "page waiting", onclick: () => this.zoom() }, image, marks);
    return page;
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
    this.#moveOn(this.current);
  }

  #moveOn(from) {
    const at = this.fields.indexOf(from);
    const next = [...this.fields.slice(at), ...this.fields].find(({ reply }) => !reply);
    if (next) return next.focus();
    const answers = this.fields.map(({ reply, note }) => ({ ...reply, guidance: note.value || null }));
    this.finished(this, answers, this.fields.map(({ summary }) => summary).join(", "));
  }

  skip() {
    this.finished(this, this.ids.map((id) => ({ id, outcome: "skip" })), "skipped");
  }
}
