// What the screen says of the answers that have left it. All of it is read from the outbox.

import { button, element, part } from "./dom.js";

/** Set text only if it differs, since a screen reader announces each change. */
export function say(name, text) {
  if (part(name).textContent !== text) part(name).textContent = text;
}

function refusal({ key, item, said, time, refused }, dismiss) {
  const when = new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  const lines = said
    .filter(({ id }) => refused[id])
    .map(({ id, wording, summary }) => element("p", {}, element("bdi", {}, wording), " You answered “", element("bdi", {}, summary), "”. ", refused[id]));
  const title = element("strong", {}, "Not recorded: your answer for ", element("bdi", {}, item), ` (${when})`);
  return element("div", { class: "refusal" }, element("div", {}, title, lines), button("dismiss", "Dismiss", null, () => dismiss(key)));
}

let listed = "";

/** `begun` is whether the item on the screen has answers, which are sent only once it has all. */
export function showProgress(outbox, dismiss, begun) {
  const { undoable, unsent, refused, saved } = outbox;
  const last = undoable && (undoable.said.map(({ summary }) => summary).join(", ") || "skipped");
  part("undo").disabled = !undoable;
  if (undoable) say("last", `Last: ${last}`);
  else if (unsent.length) say("last", "Saving…");
  else if (refused.length) say("last", `${refused.length} not recorded`);
  else say("last", begun ? "Finish to save" : "All saved");
  const waiting = unsent.filter(({ said }) => said.length).length;
  say("count", `${saved} done${waiting ? `, ${waiting} to save` : ""}`);
  const keys = refused.map(({ key }) => key).join();
  if (keys !== listed) part("refusals").replaceChildren(...refused.map((letter) => refusal(letter, dismiss)));
  listed = keys;
}
