// The review screen: the sheet in hand, the next one already fetched, and the keys.

import { isTyping } from "./dom.js";
import { Outbox, post } from "./server.js";
import { Sheet } from "./sheet.js";
import { charge, lastActive } from "./stopwatch.js";

const POLL_MS = 5000;
const RENEW_MS = 30000;
const IDLE = {
  none: ["Nothing left to do", "New items will appear here by themselves."],
  taken: ["Everything left is with a colleague", "An item comes back if they leave it unanswered."],
  skipped: ["Only items that you skipped are left", "They come back in an hour, unless a colleague takes them."],
  barred: ["What is left needs someone else", "You have answered those items, or have seen the model’s answer."],
};

const part = (name) => document.getElementById(name);
const desk = part("desk");
const { path, person } = desk.dataset;
const settings = {
  ruling: path === "/adjudicate",
  errorClasses: JSON.parse(desk.dataset.errorClasses),
  finished,
};

let sheets = []; // the first is on the screen
let shown = null;
let idle = null;
let fetching = false;
let done = 0;
const outbox = new Outbox("/review/answers", person, { changed: showProgress, failed: warn });

function warn({ message, passing }) {
  part("warning").textContent = message;
  part("warning").dataset.passing = passing ?? false;
}

function showProgress() {
  const { undoable, isEmpty } = outbox;
  part("undo").disabled = !undoable;
  part("last").textContent = undoable ? `Last: ${undoable.summary}` : isEmpty ? "All saved" : "Saving…";
  part("count").textContent = `${done} done`;
  if (isEmpty && part("warning").dataset.passing === "true") warn({ message: "" });
}

function show() {
  const [sheet = null] = sheets;
  part("skip").disabled = !sheet;
  part("idle").hidden = sheet !== null || !idle;
  if (idle) [part("idle-title").textContent, part("idle-detail").textContent] = IDLE[idle];
  if (sheet === shown) return;
  shown = sheet;
  part("sheet").replaceChildren(...(sheet ? [sheet.node] : []));
  charge(sheet);
  if (sheet) sheet.focus();
  else desk.focus();
}

async function fetchAhead() {
  if (fetching) return;
  fetching = true;
  try {
    while (sheets.length < 2) {
      const holding = [...sheets.flatMap(({ ids }) => ids), ...outbox.taskIds];
      const reply = await post(`${path}/next`, { holding });
      idle = reply.idle;
      if (reply.sheet) sheets.push(new Sheet(reply.sheet, settings));
      show();
      showProgress();
      if (idle) break;
    }
  } catch (refusal) {
    warn(refusal);
  }
  fetching = false;
}

function finished(sheet, answers, summary) {
  if (sheet !== shown) return;
  sheets.shift();
  show();
  const counted = answers[0].outcome === "skip" ? 0 : 1;
  done += counted;
  warn({ message: "" });
  outbox.add({ answers, seconds: sheet.seconds }, { sheet, summary, counted });
  fetchAhead();
}

function undo() {
  if (shown?.current.stepBack()) return;
  const last = outbox.undo();
  if (!last) return;
  done -= last.counted;
  sheets.unshift(last.sheet);
  show();
  showProgress();
}

/** Keep the leases while somebody is at work, and drop what has gone to a colleague meanwhile. */
let renewed = Date.now();
async function renew() {
  if (!sheets.length || Date.now() - renewed < RENEW_MS || lastActive < renewed) return;
  renewed = Date.now();
  const { lost } = await post("/review/hold", { holding: sheets.flatMap(({ ids }) => ids) });
  const kept = sheets.filter(({ ids }) => !ids.some((id) => lost.includes(id)));
  if (shown && !kept.includes(shown)) warn({ message: "That item was taken over while you were away." });
  sheets = kept;
  show();
}

const KEYS = {
  s: () => shown?.skip(),
  z: undo,
  [settings.ruling ? "a" : "u"]: () => shown?.current.giveUp(),
  g: () => shown?.current.note?.focus?.(),
  "+": () => shown?.zoom(),
  "?": () => part("keys").showModal(),
};

/** Give what a key does here, if anything. In a text box, only keys that type nothing act. */
function actionFor(event) {
  const { key, target } = event;
  const typing = isTyping(event);
  if (event.ctrlKey || event.metaKey) {
    if (key === "Enter") return () => shown?.acceptAll();
    return key === "z" && !(typing && target.edited) ? undo : null;
  }
  if (key === "PageDown" || key === "PageUp") return () => shown?.scroll(key === "PageUp" ? -1 : 1);
  if (key === "Escape") return () => (typing ? desk.focus() : shown?.current.stepBack() || shown?.focus());
  if (typing || event.altKey) return null;
  return key === "Enter" && target === desk ? () => shown?.focus() : KEYS[key.toLowerCase()];
}

// A key that is held down must not answer item after item.
desk.addEventListener(
  "keydown",
  (event) => {
    const answers = event.key === "Enter" || (!isTyping(event) && event.key.length === 1);
    if (!event.repeat || !answers) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
desk.addEventListener("keydown", (event) => {
  const action = !event.defaultPrevented && !event.isComposing && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
desk.addEventListener("input", ({ target }) => (target.edited = target.value !== target.defaultValue));
part("skip").onclick = KEYS.s;
part("undo").onclick = undo;
part("help").onclick = KEYS["?"];
// After a click on the item, keys go to the answer again, unless text is being selected to copy.
desk.addEventListener("click", ({ pointerType }) => {
  const adrift = document.activeElement.matches("#desk, .item, .answers");
  if (pointerType === "mouse" && adrift && getSelection().isCollapsed) shown?.focus();
});
addEventListener("pagehide", () => outbox.flush());
document.addEventListener("visibilitychange", () => document.hidden && outbox.flush());
document.querySelector("form[action$='/sign-out']").addEventListener("submit", (event) => {
  event.preventDefault();
  outbox.flush().then(() => event.target.submit());
});
setInterval(() => {
  if (document.hidden) return;
  renew().catch(warn);
  if (!sheets.length) fetchAhead();
}, POLL_MS);

await outbox.flush();
fetchAhead();
