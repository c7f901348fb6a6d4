// Two ways to choose. Each takes options ({value, text, tags, preferred}) and calls `pick(value)`.

import { element } from "./dom.js";

const tagsOf = (option) => (option.tags ?? []).map((tag) => element("span", { class: "tag" }, tag));

/** A few options, each with a key of its own. Enter takes the preferred one. */
export function buttons(options, { labelledBy, pick }) {
  const nodes = options.map((option, at) => {
    const keys = [option.key, at < 9 && String(at + 1)].filter(Boolean);
    return element(
      "button",
      {
        type: "button",
        class: "option",
        "aria-pressed": "false",
        "aria-keyshortcuts": keys.join(" "),
        onclick: () => {
          nodes.forEach((node, other) => node.setAttribute("aria-pressed", other === at));
          pick(option.value);
        },
      },
      keys.length ? element("kbd", { "aria-hidden": "true" }, keys[0].toUpperCase()) : null,
      element("span", { class: "text" }, option.text),
      tagsOf(option),
    );
  });
  const onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const step = { arrowdown: 1, arrowup: -1 }[key];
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
  return { node, focus: () => (preferred ?? node).focus() };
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

function matching(options, query) {
  if (!query) return options;
  return options
    .map((option) => [fit(option.text, query), option])
    .filter(([rank]) => rank !== null)
    .sort(([a, first], [b, second]) => a - b || first.text.length - second.text.length)
    .map(([, option]) => option);
}

/**
 * A text box over a list. Typing narrows the list; or, when `free`, what is typed is the answer
 * and the list holds the alternatives to typing.
 */
export function typeahead(options, { id, labelledBy, pick, complain, free, text = "", hint }) {
  let shown = options;
  let active = -1;
  const list = element("ul", {
    id: `${id}-list`,
    class: "options",
    role: "listbox",
    tabindex: -1,
    "aria-labelledby": labelledBy,
    onmousedown: (event) => event.preventDefault(), // the text box keeps the focus
  });
  const input = element("input", {
    type: "text",
    role: "combobox",
    value: text,
    placeholder: hint,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "next",
    "aria-autocomplete": free ? "none" : "list",
    "aria-controls": list.id,
    "aria-expanded": "true",
    "aria-labelledby": labelledBy,
    oninput: () => {
      if (!free) draw(matching(options, input.value.trim()));
      activate(input.value.trim() ? (free ? -1 : 0) : preferred());
    },
    onkeydown: (event) => {
      if (event.isComposing || event.ctrlKey || event.metaKey) return;
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) activate(Math.max(free ? -1 : 0, Math.min(active + step, shown.length - 1)));
      else if (event.key === "Enter") confirm();
      else return;
      event.preventDefault();
    },
  });
  const preferred = () => shown.findIndex((option) => option.preferred);

  function draw(visible) {
    shown = visible;
    const rows = shown.map((option, at) =>
      element(
        "li",
        { id: `${id}-${at}`, class: "option", role: "option", onclick: () => choose(at) },
        element("span", { class: "text" }, option.text),
        tagsOf(option),
      ),
    );
    list.replaceChildren(...rows);
    input.setAttribute("aria-expanded", rows.length > 0);
    list.hidden = !rows.length;
  }

  function activate(at) {
    list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    input.removeAttribute("aria-activedescendant");
    const row = list.children[at];
    active = row ? at : -1;
    if (!row) return;
    row.setAttribute("aria-selected", "true");
    row.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", row.id);
  }

  function choose(at) {
    activate(at);
    input.value = free ? shown[at].value : shown[at].text;
    pick(shown[at].value);
  }

  function confirm() {
    if (active >= 0) choose(active);
    else if (free && input.value.trim()) pick(input.value.trim());
    else if (free) complain("Type the value, or choose “Not present”.");
    else complain(shown.length ? "Type a few letters of the answer." : "No answer fits those letters.");
  }

  draw(options);
  activate(preferred());
  const ok = free && element("button", { type: "button", tabindex: -1, onclick: confirm }, "OK");
  const node = element("div", { class: "typeahead" }, element("div", { class: "entry" }, input, ok), list);
  return { node, input, focus: () => (input.focus(), input.select()) };
}
