// One question on the screen: its answer, then the class of the error if it corrects the model.

import { element } from "./dom.js";
import { buttons, typeahead } from "./pickers.js";
import { post } from "./server.js";

const NOT_PRESENT = "not present";
const SLIP = "reviewer slip";

const shorten = (text) => text.replace(/^(.{100}).+$/su, "$1…");

export class Field {
  /** What will be sent, once the field is complete. */
  reply = null;

  constructor(task, { ruling, errorClasses, completed, focused }) {
    Object.assign(this, { task, ruling, errorClasses, completed });
    const id = `task-${task.id}`;
    this.problem = element("p", { class: "problem", role: "alert" });
    this.why = element("div", { class: "why" });
    this.picker = this.#picker(id);
    this.note = ruling && element("input", { type: "text", maxlength: 1000, autocomplete: "off" });
    const giveUp = ruling ? ["Ambiguous", "A"] : ["Unsure", "U"];
    this.node = element(
      "section",
      { class: "field", "aria-labelledby": id },
      element("h2", { id }, task.wording),
      task.answers.includes(null) && element("p", { class: "aside" }, "A reviewer was unsure."),
      this.picker.node,
      this.problem,
      this.why,
      element(
        "button",
        { type: "button", class: "give-up", "aria-keyshortcuts": giveUp[1], onclick: () => this.giveUp() },
        giveUp[0],
        element("kbd", { "aria-hidden": "true", class: "letter" }, giveUp[1]),
      ),
      this.note && element("label", { class: "note" }, "Publish as guidance (optional)", this.note),
      task.guidance.length > 0 &&
        element(
          "div",
          { class: "guidance" },
          element("h3", {}, "Guidance"),
          element("ul", {}, task.guidance.map((text) => element("li", {}, text))),
        ),
    );
    this.node.addEventListener("focusin", () => focused(this));
    // Editing a value that was confirmed withdraws it, or the old one would be sent unseen.
    this.picker.node.addEventListener("input", () => this.#reopen());
    if (this.note) this.note.addEventListener("keydown", ({ key }) => key === "Enter" && this.focus());
  }

  #spoken(value) {
    if (this.task.kind === "field") return value === NOT_PRESENT ? "Not present" : value;
    this.snakeCase ??= !this.task.labels.some((label) => label.includes(" "));
    return this.snakeCase ? value.replaceAll("_", " ") : value;
  }

  #picker(id) {
    const { kind, labels, suggestion, answers, hint } = this.task;
    const given = [suggestion, ...answers].filter((value) => value !== null);
    const option = (value) => ({
      value,
      text: this.#spoken(value),
      preferred: !this.ruling && value === suggestion,
      tags: [
        value === suggestion && (this.ruling ? "model" : "suggested"),
        ...answers.map((answer) => answer === value && "reviewer"),
      ].filter(Boolean),
    });
    const options = (values) => [...new Set(values)].map(option);
    const shared = { id, labelledBy: id, pick: (value) => this.#answer(value) };
    if (kind === "yes_no") {
      return buttons([{ ...option(labels[1]), key: "y" }, { ...option(labels[0]), key: "n" }], shared);
    }
    if (kind === "choice" && labels.length <= 9) return buttons(options(labels), shared);
    shared.complain = (text) => (this.problem.textContent = text);
    if (kind === "choice") {
      return typeahead(options([...given.filter((value) => labels.includes(value)), ...labels]), { ...shared, hint: `Type to search ${labels.length} answers` });
    }
    return typeahead(options([...(this.ruling ? given : []), NOT_PRESENT]), {
      ...shared,
      free: true,
      text: this.ruling ? "" : (suggestion ?? ""),
      hint,
    });
  }

  /** Show the part of a page that the suggestion was read from, so that the eye need not travel. */
  showSource(image) {
    const { naturalWidth, naturalHeight } = image;
    const { left, top, width, height } = this.task.region;
    const [w, h] = [width * naturalWidth, height * naturalHeight];
    const margin = Math.min(w, h) / 3;
    const canvas = element("canvas", {
      class: "source",
      width: Math.ceil(w + 2 * margin),
      height: Math.ceil(h + 2 * margin),
      "aria-hidden": "true",
    });
    canvas.getContext("2d").drawImage(image, margin - left * naturalWidth, margin - top * naturalHeight);
    this.picker.node.before(canvas);
  }

  focus() {
    (this.asking ?? this.picker).focus();
  }

  giveUp() {
    this.#reopen();
    this.#complete({ outcome: this.ruling ? "ambiguous" : "unsure" });
  }

  /** Take the suggestion, unless the reviewer has begun to answer otherwise. */
  accept() {
    const { suggestion } = this.task;
    const { input } = this.picker;
    const movedAway = this.picker.node.querySelector("[aria-selected]:not(:has(.tag))");
    const begun = this.asking || movedAway || (input && input.value !== input.defaultValue);
    if (!this.reply && !this.ruling && suggestion !== null && !begun) this.#mark({ answer: suggestion });
  }

  async #answer(answer) {
    const attempt = this.#reopen();
    const { id, kind, suggestion } = this.task;
    let corrects = suggestion !== null && answer !== suggestion;
    if (kind === "field" && answer !== suggestion) {
      // Only the server knows that "R 1 250,00" is 1250.00, or that a date does not exist.
      this.picker.input.readOnly = true; // a key meant for the next step must not join the value
      const reading = await post("/review/read", { id, answer }).catch(() => ({}));
      this.picker.input.readOnly = false;
      if (attempt !== this.attempt) return;
      if (reading.doubt && this.doubted !== answer) {
        this.doubted = answer;
        this.problem.textContent = reading.doubt;
        return;
      }
      corrects = reading.corrects ?? corrects;
    }
    const overrules = this.task.answers.some((other) => other !== null && other !== answer);
    if (corrects || overrules) this.#askWhy(answer, corrects);
    else if (suggestion === null || answer === suggestion) this.#complete({ answer });
    // Moving on unasked would send the key meant for an error class into the next value.
    else this.#ask("That means the same as the model’s answer.", [{ text: "Go on", preferred: true }], answer);
  }

  #askWhy(answer, corrects) {
    const options = this.errorClasses
      .filter((name, _, all) => this.ruling || name !== SLIP || all.length === 1)
      .map((name) => ({ value: name, text: name, preferred: !corrects && name === SLIP }));
    const quoted = corrects && element("bdi", {}, shorten(this.#spoken(this.task.suggestion)));
    const wrong = corrects && ["Why was “", quoted, "” wrong?"];
    this.#ask(wrong || "Why did a reviewer differ?", options, answer);
  }

  #ask(title, options, answer) {
    const id = `why-${this.task.id}`;
    this.asking = buttons(options, {
      labelledBy: id,
      pick: (name) => this.#complete({ answer, error_class: name }),
    });
    this.why.replaceChildren(element("h3", { id }, title), this.asking.node);
    this.node.classList.add("asking");
    this.asking.focus();
  }

  /** Go back from the error class to the answer. Give whether there was anything to go back from. */
  stepBack() {
    if (!this.asking) return false;
    this.#reopen();
    this.focus();
    return true;
  }

  #reopen() {
    this.reply = this.asking = null;
    this.problem.textContent = "";
    this.why.replaceChildren();
    this.node.classList.remove("asking", "done", "given-up");
    return (this.attempt = {});
  }

  #mark(reply) {
    this.#reopen();
    this.reply = { id: this.task.id, ...reply };
    this.node.classList.add(reply.outcome ? "given-up" : "done");
  }

  #complete(reply) {
    this.#mark(reply);
    this.completed(this);
  }

  get summary() {
    return this.reply.outcome ?? this.#spoken(this.reply.answer);
  }
}
