// Editors for values that have parts: check boxes for tags, a form for a record, and a grid for rows.
// editors.js says what an editor is given and gives. An answer is JSON, as policy/structures.py stores it.

import { arrowStep, element, isPlain } from "./dom.js";
import { SHORT_LIST, face, givenFor, matching, optionsOf } from "./pickers.js";
import { NOT_PRESENT, TYPES, inWords, read, same, sameInAnyOrder, textKey } from "./values.js";

const option = (text, tags, onclick, key) => element("button", { type: "button", class: "option", onclick }, face({ text, tags }, key));

/** Give an answer's tags or lines, or null if it has no parts. */
function partsOf(answer) {
  try {
    return answer && [JSON.parse(answer)].flat();
  } catch {
    return null;
  }
}

/**
 * Put round `body` what the three editors share. `value()` gives what is in it, `fill(parts)` replaces
 * that, and `doubt()` may give a reason to ask again before it is taken.
 */
function framed(task, host, { body, value, fill, doubt, fits, spell, nothing, focus, hasTextBox, key }) {
  const { suggestion } = task;
  const describe = (answer) => {
    const parts = partsOf(answer);
    return parts ? spell(parts) || nothing : inWords(answer);
  };
  const isSame = (answer, other) => {
    const [one, two] = [answer, other].map(partsOf);
    return one && two ? sameInAnyOrder(one, two, fits) : answer === other;
  };
  const suggested = host.ruling ? null : suggestion;
  let doubted = null;

  function pick(answer, pressed) {
    for (const each of [done, absent]) each.setAttribute("aria-pressed", each === pressed);
    host.pick(suggestion !== null && isSame(answer, suggestion) ? suggestion : answer);
  }

  function confirm() {
    const answer = value();
    const isEmpty = !partsOf(answer)?.length;
    const isSuggested = suggested !== null && isSame(answer, suggested);
    const reason = !isSuggested && (doubt() || (isEmpty && `Nothing is filled in. To answer “${describe(answer)}”, confirm again.`));
    if (!reason || doubted === answer) return pick(answer, done);
    doubted = answer;
    host.complain(reason);
  }

  const back = () => [done, absent].forEach((each) => each.setAttribute("aria-pressed", false));
  const changed = () => ((doubted = null), back(), host.changed());
  const done = option("Confirm", [], confirm, key);
  const absent = option("Not present", suggested === NOT_PRESENT ? ["suggested"] : [], () => pick(NOT_PRESENT, absent));

  function startFrom(answer) {
    changed();
    fill(partsOf(answer) ?? []);
    (partsOf(answer) ? done : absent).focus();
  }

  // An adjudicator starts from nothing, or from anyone's answer.
  const given = optionsOf(host.ruling ? givenFor(task) : [], task, host.ruling, describe)
    .map(({ value: answer, text, tags }) => option(text, tags, () => startFrom(answer)));
  const node = element(
    "div",
    { class: "parts", role: "group", "aria-labelledby": host.labelledBy },
    given.length > 0 && element("div", { class: "options given", role: "group", "aria-label": "Start from an answer" }, given),
    body,
    element("div", { class: "endings" }, done, absent),
  );
  back();
  fill(partsOf(suggested) ?? []);
  const untouched = value();
  const isUntouched = () => value() === untouched && !node.querySelector("[aria-pressed=true], .entry input:not(:placeholder-shown)");
  const start = () => (suggested === NOT_PRESENT && isUntouched() ? absent.focus() : focus());
  return { confirm, changed, editor: { node, focus: start, hasTextBox, isUntouched, back, describe, same: isSame } };
}

export function tagsEditor(task, host) {
  const isShort = task.tags.length > 0 && task.tags.length <= SHORT_LIST;
  const boxes = new Map();
  const isTicked = (box) => box.getAttribute("aria-checked") === "true";
  const list = element("div", { class: "options ticks", tabindex: -1 });
  const shown = () => [...list.children].filter((box) => !box.hidden);
  const toggle = (box) => (box.setAttribute("aria-checked", !isTicked(box)), changed());

  function boxOf(tag) {
    if (!boxes.has(textKey(tag))) {
      const key = isShort && boxes.size < SHORT_LIST && String(boxes.size + 1);
      const box = option(tag, [], () => toggle(box), key);
      box.setAttribute("role", "checkbox");
      box.setAttribute("aria-checked", false);
      if (key) box.setAttribute("aria-keyshortcuts", key);
      list.append(box);
      boxes.set(textKey(tag), { text: tag, box });
    }
    return boxes.get(textKey(tag)).box;
  }

  /** Show the tags that fit what is typed, the best first, or else all with the ticked ones first. */
  function narrow() {
    const all = [...boxes.values()];
    const query = input.value.trim();
    const found = query ? matching(all, query) : all.toSorted((a, b) => isTicked(b.box) - isTicked(a.box));
    for (const { box } of all) box.hidden = true;
    for (const { box } of found) box.hidden = false;
    list.prepend(...found.map(({ box }) => box));
    list.scrollTop = 0;
  }

  function takeTyped() {
    const box = task.tags.length ? shown()[0] : boxOf(input.value.trim());
    if (!box) {
      host.complain("Nothing in the list fits that.");
      input.select();
      return;
    }
    toggle(box);
    input.value = "";
    narrow();
  }

  function onkeydown(event) {
    if (!isPlain(event)) return;
    const stops = [input, ...shown()].filter(Boolean);
    const step = arrowStep(event);
    const keyed = isShort && stops.find((box) => box.getAttribute("aria-keyshortcuts") === event.key);
    if (keyed) toggle(keyed);
    else if (step) stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
    else if (event.key !== "Enter") return;
    else if (event.target === input && input.value.trim()) takeTyped();
    else confirm();
    event.preventDefault();
  }

  const hint = task.tags.length ? `Type to search ${task.tags.length} tags, then Enter` : "Type a tag, then Enter";
  const input = isShort
    ? null
    : element("input", { type: "text", placeholder: hint, autocomplete: "off", autocapitalize: "off", "aria-labelledby": host.labelledBy, oninput: () => (changed(), narrow()) });
  task.tags.forEach(boxOf);
  const { confirm, changed, editor } = framed(task, host, {
    body: element("div", { class: "parts", onkeydown }, input && element("div", { class: "entry" }, input), list),
    value: () => JSON.stringify([...boxes.values()].filter(({ box }) => isTicked(box)).map(({ text }) => text)),
    fill(tags) {
      const ticked = tags.map(boxOf);
      for (const { box } of boxes.values()) box.setAttribute("aria-checked", ticked.includes(box));
      if (input) narrow();
    },
    doubt: () => input?.value.trim() && "What you typed is not ticked. Press Enter in the box to tick it, or confirm again to leave it out.",
    fits: (one, other) => textKey(one) === textKey(other),
    spell: (tags) => tags.join(", "),
    nothing: "No tags",
    focus: () => (input ?? shown()[0]).focus(),
    hasTextBox: !isShort,
    key: "Enter",
  });
  return editor;
}

export function linesEditor(task, host) {
  const { members } = task;
  const isGrid = task.format.type === "rows";
  const titles = members.map(({ name }) => name.replaceAll("_", " "));
  const grid = element("div", { class: "lines" });
  const reading = element("p", { class: "reading", "aria-live": "polite" });
  const widths = members.map(({ format }) => (format.type === "text" ? "minmax(96px, 2fr)" : "minmax(72px, 1fr)"));
  grid.style.setProperty("--columns", isGrid ? `${widths.join(" ")} 32px` : "1fr");

  const cells = () => [...grid.querySelectorAll("input")];
  const lines = () => [...grid.children].map((line) => [...line.querySelectorAll("input")]).filter((line) => line.length);
  const textOf = (cell) => (textKey(cell.value) === NOT_PRESENT ? "" : cell.value.trim());
  const memberOf = (line, name) => (Object.hasOwn(line, name) ? line[name] : "");
  const formatOf = (cell) => members[cells().indexOf(cell) % members.length].format;
  const enterCell = (cell) => (cell.focus(), cell.select());

  function showReading({ target }) {
    const found = target.matches("input") && read(target.value, formatOf(target));
    reading.textContent = found ? `Read as ${found.spoken}` : "";
  }

  /** Keep a blank line at the end of a grid, and tell a screen reader which line a cell is in. */
  function tidy() {
    if (!isGrid) return;
    if (lines().at(-1)?.some(textOf) ?? true) addLine({});
    lines().forEach((line, at) => {
      line.forEach((cell, column) => (cell.ariaLabel = `${titles[column]}, line ${at + 1}`));
      line[0].parentNode.lastChild.ariaLabel = `Remove line ${at + 1}`;
    });
    lines().at(-1)[0].placeholder = "Add a line";
  }

  function remove(line) {
    if (!line.nextSibling) return;
    enterCell(line.nextSibling.firstChild);
    line.remove();
    tidy();
    changed();
  }

  function addLine(given) {
    const inputs = members.map(({ name }) =>
      element("input", { type: "text", value: memberOf(given, name).replace(/[\r\n]+/g, " "), autocomplete: "off", autocapitalize: "off", spellcheck: "false", enterkeyhint: "next" }),
    );
    const line = element(
      "div",
      { class: "line" },
      isGrid ? inputs : inputs.map((input, at) => element("label", {}, element("span", {}, titles[at]), input)),
      isGrid && element("button", { type: "button", tabindex: -1, title: "Remove this line (Alt Delete)", onclick: () => remove(line) }, "✕"),
    );
    for (const cell of cells()) cell.placeholder = "";
    grid.append(line);
  }

  function onkeydown(event) {
    const { key, target } = event;
    const all = cells();
    const at = all.indexOf(target);
    if (at < 0) return;
    const step = arrowStep(event);
    const isEnd = at === all.length - (isGrid ? members.length : 1);
    if (isGrid && event.altKey && key === "Delete") remove(target.parentNode);
    else if (!isPlain(event)) return;
    else if (step) enterCell(all[at + step * (isGrid ? members.length : 1)] ?? target);
    else if (key !== "Enter") return;
    else if (event.shiftKey || isEnd || !all[at + 1]) confirm();
    else enterCell(all[at + 1]);
    event.preventDefault();
  }

  function oninput(event) {
    event.target.removeAttribute("aria-invalid");
    tidy();
    showReading(event);
    changed();
  }

  const { confirm, changed, editor } = framed(task, host, {
    body: element("div", { class: "parts", onkeydown, oninput }, grid, reading),
    value() {
      const filled = lines()
        .map((line) => line.map((cell, at) => [members[at].name, textOf(cell)]).filter(([, text]) => text))
        .filter((entries) => entries.length)
        .map(Object.fromEntries);
      return isGrid || filled.length ? JSON.stringify(isGrid ? filled : filled[0]) : NOT_PRESENT;
    },
    fill(given) {
      grid.replaceChildren();
      if (isGrid) grid.append(element("div", { class: "line", "aria-hidden": "true" }, titles.map((title) => element("span", {}, title))));
      (isGrid ? given : [given[0] ?? {}]).forEach(addLine);
      tidy();
    },
    doubt() {
      const isOdd = (cell) => textOf(cell) && cell.value !== cell.defaultValue && TYPES[formatOf(cell).type] && !read(cell.value, formatOf(cell));
      const odd = cells().filter(isOdd);
      for (const cell of odd) cell.setAttribute("aria-invalid", true);
      if (odd.length) enterCell(odd[0]);
      return odd.length && `${TYPES[formatOf(odd[0]).type].doubt}, or confirm again to keep it.`;
    },
    fits: (one, other) =>
      Object.keys(one).length === Object.keys(other).length &&
      members.every(({ name, format }) => same(memberOf(one, name), memberOf(other, name), format)),
    spell: (given) => given.map((line) => Object.values(line).join(" · ")).join("\n"),
    nothing: "No lines",
    focus: () => enterCell(cells()[0]),
    hasTextBox: true,
    key: "Shift Enter",
  });
  grid.addEventListener("focusin", showReading);
  return editor;
}
