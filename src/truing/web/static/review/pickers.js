// Three ways to choose. Each takes options ({value, text, key, tags, preferred}) and calls
// `pick(value)`. editors.js describes what else they are given, and what they give.

import { arrowStep, element, isPlain } from "./dom.js";

/** The most options that can each have a digit for a key. */
export const SHORT_LIST = 9;

/** List the answers that the model and the reviewers gave to a task, each once. */
export const givenFor = ({ suggestion, answers }) => [...new Set([suggestion, ...answers])].filter((value) => value !== null);

/** Make options of some answers, each tagged with whoever gave it. */
export function optionsOf(values, { suggestion, answers }, ruling, describe) {
  return [...new Set(values)].map((value) => ({
    value,
    text: describe(value),
    preferred: !ruling && value === suggestion,
    tags: [
      value === suggestion && (ruling ? "model" : "suggested"),
      ...answers.map((answer) => answer === value && "reviewer"),
    ].filter(Boolean),
  }));
}

export const face = ({ text, tags = [] }, key) => [
  key && element("kbd", { "aria-hidden": "true" }, key.toUpperCase()),
  element("span", { class: "text" }, text),
  ...tags.map((tag) => element("span", { class: "tag" }, tag)),
];

/** A few options, each with a key of its own. Enter takes the preferred one. */
export function buttons(options, { labelledBy, pick }) {
  const nodes = options.map((option, at) => {
    const keys = [option.key, at < SHORT_LIST && String(at + 1)].filter(Boolean);
    return element(
      "button",
      {
        type: "button",
        class: "option",
        "aria-pressed": "false",
        "aria-keyshortcuts": keys.join(" "),
        onclick: () => (press(at), pick(option.value)),
      },
      face(option, keys[0]),
    );
  });
  const press = (at) => nodes.forEach((node, other) => node.setAttribute("aria-pressed", other === at));
  const onkeydown = (event) => {
    if (!isPlain(event)) return;
    const key = event.key.toLowerCase();
    const step = arrowStep(event);
    const keyed = nodes.find((each) => each.ariaKeyShortcuts.split(" ").includes(key));
    if (!keyed && !step) return;
    event.preventDefault();
    if (keyed) keyed.click();
    else nodes.at((nodes.indexOf(event.target) + step) % nodes.length).focus();
  };
  const node = element(
    "div",
    { class: "options", role: "group", tabindex: -1, "aria-labelledby": labelledBy, onkeydown },
    nodes,
  );
  const preferred = nodes[options.findIndex((option) => option.preferred)];
  return {
    node,
    focus: () => (node.querySelector("[aria-pressed=true]") ?? preferred ?? node).focus(),
    hasTextBox: false,
    isUntouched: () => !node.querySelector("[aria-pressed=true]"),
    back: () => press(-1),
  };
}

const words = (text) =>
  text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean);

/** How well an option's text fits what was typed: 0 is best, and null is not at all. */
function fit(text, query) {
  const [own, typed] = [words(text), words(query)];
  const [whole, sought] = [own.join(" "), typed.join(" ")];
  if (!sought) return text.includes(query) ? 1 : null;
  if (whole === sought) return text.toLowerCase() === query.toLowerCase() ? 0 : 1;
  if (whole.startsWith(sought)) return 2;
  if (typed.every((part) => own.some((word) => word.startsWith(part)))) return 3;
  if (own.map((word) => word[0]).join("").startsWith(sought)) return 4;
  return typed.every((part) => own.join("").includes(part)) ? 5 : null;
}

export function matching(options, query) {
  if (!query) return options;
  const keyed = options.filter(({ key }) => key === query);
  if (keyed.length) return keyed;
  return options
    .map((option) => [fit(option.text, query), option])
    .filter(([rank]) => rank !== null)
    .sort(([a, first], [b, second]) => a - b || first.text.length - second.text.length)
    .map(([, option]) => option);
}

/** The list under a text box. The box keeps the focus, and its arrow keys move in the list. */
class Listbox {
  active = -1;

  constructor(input, { id, labelledBy, pick, changed }) {
    Object.assign(this, { input, id, pick, changed });
    this.node = element("ul", {
      id: `${id}-list`,
      class: "options",
      role: "listbox",
      tabindex: -1,
      "aria-labelledby": labelledBy,
      onmousedown: (event) => event.preventDefault(),
    });
    input.setAttribute("aria-controls", this.node.id);
  }

  draw(options) {
    this.options = options;
    const row = (option, at) =>
      element(
        "li",
        { id: `${this.id}-${at}`, class: "option", role: "option", onclick: () => this.choose(at) },
        face(option, option.key),
      );
    this.node.replaceChildren(...options.map(row));
    this.node.hidden = !options.length;
    if (this.input.hasAttribute("role")) this.input.setAttribute("aria-expanded", options.length > 0);
  }

  activate(at) {
    this.node.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    this.input.removeAttribute("aria-activedescendant");
    const row = this.node.children[at];
    this.active = row ? at : -1;
    if (!row) return;
    row.setAttribute("aria-selected", "true");
    row.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", row.id);
  }

  move(step, first) {
    this.changed();
    this.activate(Math.max(first, Math.min(this.active + step, this.options.length - 1)));
  }

  choose(at) {
    this.activate(at);
    this.pick(this.options[at].value);
  }
}

/** Make a box in which Enter confirms. Only one of several `lines` can hold a line break. */
function box({ labelledBy, hint, lines = 1, confirm, move, ...attributes }) {
  const input = element(lines > 1 ? "textarea" : "input", {
    ...(lines > 1 ? { rows: Math.min(lines, 8) } : { type: "text", role: "combobox" }),
    placeholder: hint,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "next",
    "aria-labelledby": labelledBy,
    ...attributes,
    onkeydown: (event) => {
      if (event.isComposing || event.ctrlKey || event.metaKey || (lines > 1 && event.shiftKey)) return;
      const step = arrowStep(event);
      const listed = input.hasAttribute("aria-activedescendant");
      const atEnd = step > 0 && input.selectionStart === input.value.length;
      if (step && (lines === 1 || listed || atEnd)) move(step);
      else if (event.key === "Enter") confirm();
      else return;
      event.preventDefault();
    },
  });
  return input;
}

/** A list that typing narrows. Nothing is picked by a key but Enter. */
export function search(options, { hint, inputmode, ...host }) {
  const preferred = options.findIndex((option) => option.preferred);
  const input = box({
    labelledBy: host.labelledBy,
    hint,
    inputmode,
    "aria-autocomplete": "list",
    oninput: () => (host.changed(), narrow()),
    move: (step) => list.move(step, 0),
    confirm: () => {
      if (list.active >= 0) return list.choose(list.active);
      host.complain(list.options.length ? "Type a few letters, or choose from the list." : "Nothing in the list fits that.");
      input.select();
    },
  });
  const list = new Listbox(input, host);

  function narrow() {
    const query = input.value.trim();
    list.draw(matching(options, query));
    list.activate(query ? 0 : preferred);
  }

  narrow();
  return {
    node: element("div", { class: "typeahead" }, element("div", { class: "entry" }, input), list.node),
    focus: () => (input.focus(), input.select()),
    hasTextBox: true,
    isUntouched: () => !input.value && list.active === preferred,
    back: () => ((input.value = ""), narrow()),
  };
}

/** A box whose `text` may be changed and `entered`, over the alternatives to typing. */
export function textBox(options, { text, hint, caption, entered, edited, ...host }) {
  const confirm = () => (list.active >= 0 ? list.choose(list.active) : entered(value()));
  const input = box({
    labelledBy: host.labelledBy,
    hint,
    lines: text.split(/\r\n?|\n/).length,
    "aria-describedby": caption?.id,
    oninput: () => (host.changed(), list.activate(-1), edited(value())),
    onclick: () => list.active >= 0 && (host.changed(), list.activate(-1)),
    move: (step) => list.move(step, -1),
    confirm,
  });
  input.defaultValue = text;
  const unedited = input.value; // a browser rewrites line endings, which is no correction
  const value = () => (input.value === unedited ? text : input.value);
  const list = new Listbox(input, host);
  list.draw(options);
  const ok = element("button", { type: "button", tabindex: -1, onclick: confirm }, "OK");
  return {
    node: element("div", { class: "typeahead free" }, element("div", { class: "entry" }, input, ok), caption, list.node),
    focus: () => (input.focus(), input.select()),
    hasTextBox: true,
    isUntouched: () => value() === text && list.active < 0,
    back: () => list.activate(-1),
  };
}
