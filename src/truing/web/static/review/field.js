// One question on the screen: its editor, then the class of the error if the answer corrects someone.

import { button, element, shorten } from "./dom.js";
import { editorFor } from "./editors.js";
import { buttons, search } from "./pickers.js";

const SLIP = "reviewer slip";

export class Field {
  /** The answer or outcome, once the field is complete. */
  given = null;

  constructor(task, { ruling, errorClasses, completed, focused }) {
    Object.assign(this, { task, ruling, errorClasses, completed });
    const id = `task-${task.id}`;
    this.problem = element("p", { class: "problem", role: "alert" });
    this.why = element("div", { class: "why" });
    this.editor = editorFor(task, {
      id,
      labelledBy: id,
      ruling,
      pick: (answer) => this.#answer(answer),
      changed: () => this.#reopen(),
      complain: (text) => this.#complain(text),
    });
    this.editor.node.classList.add("editor");
    this.note = this.#remark("Note to keep with this answer");
    this.note.parentNode.hidden = true;
    this.lesson = ruling ? this.#remark("Publish as guidance (optional)") : null;
    this.guidance = element("ul");
    this.showGuidance(task.guidance);
    this.node = element(
      "section",
      { class: "field", "aria-labelledby": id },
      element("h2", { id }, task.wording),
      task.answers.includes(null) && element("p", { class: "aside" }, "A reviewer was unsure."),
      task.notes.map((note) => element("p", { class: "aside" }, "A reviewer’s note: ", element("bdi", {}, note))),
      this.editor.node,
      this.problem,
      this.why,
      element(
        "div",
        { class: "actions" },
        button("back", "Back", "Esc", () => this.stepBack()),
        button("give-up", ...(ruling ? ["Ambiguous", "A"] : ["Unsure", "U"]), () => this.giveUp()),
        button("add-note", "Note", "C", () => this.writeNote()),
      ),
      this.note.parentNode,
      this.lesson?.parentNode,
      element("div", { class: "guidance" }, element("h3", {}, "Guidance"), this.guidance),
    );
    this.node.addEventListener("focusin", () => focused(this));
  }

  /** Make a labelled box for text that goes with the answer. Enter leads back to the answer. */
  #remark(label) {
    const input = element("input", {
      type: "text",
      maxlength: 1000,
      placeholder: " ",
      autocomplete: "off",
      onkeydown: (event) => {
        if (event.key !== "Enter" || event.isComposing) return;
        event.preventDefault(); // or this same key would press whatever gets the focus
        this.focus();
      },
    });
    element("label", { class: "note" }, label, input);
    return input;
  }

  writeNote() {
    this.note.parentNode.hidden = false;
    this.note.focus();
  }

  showGuidance(texts) {
    this.guidance.replaceChildren(...texts.map((text) => element("li", {}, text)));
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
    this.editor.node.before(canvas);
  }

  focus() {
    (this.asking ?? this.editor).focus();
  }

  giveUp() {
    this.editor.back();
    this.#complete({ outcome: this.ruling ? "ambiguous" : "unsure" });
  }

  /** Take the suggestion, unless the reviewer has begun to answer otherwise. */
  accept() {
    const { suggestion } = this.task;
    if (!this.given && !this.ruling && suggestion !== null && this.editor.isUntouched()) this.#mark({ answer: suggestion });
  }

  /** A skip keeps no note. Say so, once for each note, and give whether that was done. */
  warnOfLostNote() {
    const text = this.note.value.trim();
    if (!text || text === this.warnedOf) return false;
    this.warnedOf = text;
    this.#complain("A note is kept only with an answer. Skip again to go on without it.");
    return true;
  }

  #complain(text) {
    this.problem.textContent = text;
    this.problem.scrollIntoView({ block: "nearest" });
  }

  #answer(answer) {
    this.#reopen();
    const { suggestion, answers } = this.task;
    const differs = (other) => other !== null && !this.editor.same(answer, other);
    if (differs(suggestion) || answers.some(differs)) this.#askWhy(answer, differs(suggestion));
    else if (suggestion === null || answer === suggestion) this.#complete({ answer });
    // Moving on unasked would send the keys meant for an error class into the next value.
    else this.#ask("That means the same as the model’s answer.", [{ text: "Go on", preferred: true }], answer);
  }

  #askWhy(answer, corrects) {
    const options = this.errorClasses
      .filter((name, _, all) => this.ruling || name !== SLIP || all.length === 1)
      .map((name) => ({ value: name, text: name, preferred: !corrects && name === SLIP }));
    const quoted = corrects && element("bdi", {}, shorten(this.editor.describe(this.task.suggestion)));
    const wrong = corrects && ["Why was “", quoted, "” wrong?"];
    this.#ask(wrong || "Why did a reviewer differ?", options, answer);
  }

  #ask(title, options, answer) {
    const id = `why-${this.task.id}`;
    const host = { id, labelledBy: id, pick: (name) => this.#complete({ answer, error_class: name }) };
    // Someone who is typing may go straight on to the next value. If one key chose the class, the
    // 1 of 1234.50 would choose it, and 234.50 would be taken for that value.
    this.asking = this.editor.hasTextBox
      ? search(options.map((option, at) => ({ ...option, key: String(at + 1) })), {
          ...host,
          hint: options.length > 1 ? "Its number or a few letters, then Enter" : "Press Enter",
          inputmode: "none", // a phone's keyboard would cover the list
          changed: () => (this.problem.textContent = ""),
          complain: () => this.#complain("First choose from this list."),
        })
      : buttons(options, host);
    this.why.replaceChildren(element("h3", { id }, title), this.asking.node);
    this.node.classList.add("asking");
    this.asking.focus();
    // Show the way back, which is below the list, unless that would hide the title.
    for (const node of [this.why.nextSibling, this.why.firstChild]) node.scrollIntoView({ block: "nearest" });
  }

  /** Go back from the error class to the answer. Give whether there was anything to go back from. */
  stepBack() {
    if (!this.asking) return false;
    this.withdraw();
    this.focus();
    return true;
  }

  withdraw() {
    this.#reopen();
    this.editor.back();
  }

  #reopen() {
    this.given = this.asking = null;
    this.problem.textContent = "";
    this.why.replaceChildren();
    this.node.classList.remove("asking", "done", "given-up");
    this.node.dispatchEvent(new Event("answerchange", { bubbles: true }));
  }

  #mark(given) {
    this.#reopen();
    this.given = given;
    this.node.classList.add(given.outcome ? "given-up" : "done");
    this.node.dispatchEvent(new Event("answerchange", { bubbles: true }));
  }

  #complete(given) {
    this.#mark(given);
    this.completed(this);
  }

  /** What is sent for a complete field. */
  get reply() {
    return { id: this.task.id, ...this.given, note: this.note.value, guidance: this.lesson?.value.trim() };
  }

  get summary() {
    return this.given.outcome ?? shorten(this.editor.describe(this.given.answer));
  }
}
