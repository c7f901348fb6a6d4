// An editor is the part of a question in which an answer is put together. For a new kind of
// question, write a function like these and list it in EDITORS. It is given the task, and
//
//   id, labelledBy  a prefix for its elements' ids, and the id of the question's wording
//   ruling          whether an adjudicator is answering, for whom nothing is chosen beforehand
//   pick(answer)    to call when the person confirms an answer: text, as the server stores it
//   changed()       to call when they alter what is in it, which withdraws an earlier answer
//   complain(text)  to call when what is in it is no answer yet
//
// and it gives, without ever calling the server,
//
//   node, focus()
//   hasTextBox      if so, no letter on its sheet is a shortcut
//   isUntouched()   whether it still shows just the suggestion
//   back()          to unpick its answer, keeping what was typed
//   describe(answer), same(answer, other)

import { element } from "./dom.js";
import { linesEditor, tagsEditor } from "./parts.js";
import { SHORT_LIST, buttons, givenFor, optionsOf, search, textBox } from "./pickers.js";
import { NOT_PRESENT, TYPES, inWords, read, same, textKey } from "./values.js";

function labelEditor(task, host) {
  const { kind, labels } = task;
  const snakeCase = !labels.some((label) => label.includes(" "));
  const describe = (label) => (snakeCase ? label.replaceAll("_", " ") : label);
  const options = (values) => optionsOf(values, task, host.ruling, describe);
  let picker;
  if (kind === "yes_no") {
    const [no, yes] = options(labels);
    picker = buttons([{ ...yes, key: "y" }, { ...no, key: "n" }], host);
  } else if (labels.length <= SHORT_LIST) {
    picker = buttons(options(labels), host);
  } else {
    const first = givenFor(task).filter((value) => labels.includes(value));
    picker = search(options([...first, ...labels]), { ...host, hint: `Type to search ${labels.length} answers` });
  }
  return { ...picker, describe, same: (answer, other) => answer === other };
}

function valueEditor(task, host) {
  const { format } = task;
  const type = TYPES[format.type];
  const suggested = host.ruling ? "" : (task.suggestion ?? "");
  const reading = type && element("p", { class: "reading", id: `${host.id}-reading` });
  let doubted = null;

  function showReading(text) {
    const found = read(text, format);
    if (reading) reading.textContent = found ? `Read as ${found.spoken}` : "";
  }

  function entered(text) {
    if (!text.trim()) return host.complain("Type the value, or choose “Not present”.");
    if (textKey(text) === NOT_PRESENT) return host.pick(NOT_PRESENT);
    if (text === suggested) return host.pick(text);
    if (!type || read(text, format) || doubted === text) return host.pick(text.trim());
    doubted = text;
    host.complain(`${type.doubt}, or enter it again to keep it.`);
  }

  const alternatives = optionsOf([...(host.ruling ? givenFor(task) : []), NOT_PRESENT], task, host.ruling, inWords);
  const box = textBox(alternatives, {
    ...host,
    text: suggested,
    hint: type?.hint ?? "The value",
    caption: reading,
    entered,
    edited: (text) => ((doubted = null), showReading(text)),
  });
  showReading(suggested);
  return { ...box, describe: inWords, same: (answer, other) => same(answer, other, format) };
}

const EDITORS = { yes_no: labelEditor, choice: labelEditor, field: valueEditor, tags: tagsEditor, record: linesEditor, rows: linesEditor };

export const editorFor = (task, host) => (EDITORS[task.format.type] ?? EDITORS[task.kind])(task, host);
