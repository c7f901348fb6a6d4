// The review screen: the sheet in hand, the next one already fetched, and the keys. Only the
// person ever takes a sheet off the screen, so an answer always belongs to the item that they saw.

import { isTyping, part } from "./dom.js";
import { guardDoubleClicks, guardEarlyTyping, guardRepeats } from "./guards.js";
import { Outbox } from "./outbox.js";
import { say, showProgress } from "./progress.js";
import { post, trouble } from "./server.js";
import { Sheet } from "./sheet.js";
import { charge, lastActive } from "./stopwatch.js";

const POLL_MS = 5000;
const RENEW_MS = 30000;
const IDLE = {
  loading: ["Fetching the next item…", ""],
  none: ["Nothing left to do", "New items will appear here by themselves."],
  taken: ["Everything left is with a colleague", "An item comes back if they leave it unanswered."],
  skipped: ["Only items that you skipped are left", "They come back in an hour, unless a colleague takes them."],
  barred: ["What is left needs someone else", "You have answered those items, or have seen the model’s answer."],
};

const [desk, bar] = [part("desk"), part("bar")];
const { path, person } = desk.dataset;
const ruling = path === "/adjudicate";

let sheets = []; // the first is on the screen
let shown = null;
let typist = false; // whether the latest sheet had a text box
let idle = null;
let fetching = false;
let renewed = Date.now();
const outbox = new Outbox(person, {
  changed: progress,
  settled: () => document.hidden || renew(),
});

function progress() {
  showProgress(outbox, dismiss, shown?.fields.some(({ given }) => given));
}

function dismiss(key) {
  outbox.remove(key);
  (shown ?? desk).focus();
}

function warn() {
  const { lost = [], ids = [] } = shown ?? {};
  const gone = lost.length < ids.length
    ? "Some of these questions have been answered or taken over elsewhere. Only the others will be recorded."
    : "This item has been answered or taken over elsewhere, so your answer will not be recorded. Skip it to go on.";
  say("warning", trouble || (lost.length ? gone : ""));
}

function show() {
  const [sheet = null] = sheets;
  part("skip").disabled = !sheet;
  part("idle").hidden = sheet !== null;
  [part("idle-title").textContent, part("idle-detail").textContent] = IDLE[idle ?? "loading"];
  if (sheet !== shown) {
    shown = sheet;
    typist = sheet?.hasTextBox ?? typist;
    part("sheet").replaceChildren(...(sheet ? [sheet.node] : []));
    charge(sheet);
    (sheet ?? desk).focus();
    progress();
  }
  warn();
}

const idsInHand = () => [
  ...sheets.flatMap(({ ids }) => ids),
  ...outbox.unsent.flatMap(({ body }) => body.answers.map(({ id }) => id)),
];

async function fetchAhead() {
  if (fetching) return;
  fetching = true;
  try {
    while (sheets.length < 2) {
      const reply = await post(`${path}/next`, { holding: idsInHand() });
      idle = reply?.idle;
      const inHand = idsInHand();
      const isNew = reply?.sheet?.tasks.every(({ id }) => !inHand.includes(id));
      if (isNew) sheets.push(new Sheet(reply.sheet, { ruling, finished }));
      show();
      if (!reply?.sheet) break;
    }
  } finally {
    fetching = false;
  }
}

/** Keep the leases, learn the latest guidance, and replace a waiting sheet that has gone elsewhere. */
async function renew() {
  const asked = [...sheets];
  const reply = asked.length && (await post("/review/hold", { holding: asked.flatMap(({ ids }) => ids) }));
  if (reply?.held) {
    renewed = Date.now();
    for (const sheet of asked) sheet.refresh(reply.held);
    sheets = sheets.filter((sheet) => sheet === shown || !sheet.lost.length);
    warn();
  }
  fetchAhead();
}

function finished(sheet, answers, said) {
  if (sheet !== shown) return;
  outbox.add(sheet, answers, said);
  sheets.shift();
  show();
  fetchAhead();
  if (shown) renew();
}

function undo() {
  if (shown?.current?.stepBack()) return;
  const sheet = outbox.undo();
  if (!sheet) return;
  sheet.reopen();
  sheets.unshift(sheet);
  show();
}

const KEYS = {
  s: () => shown?.skip(),
  z: undo,
  [ruling ? "a" : "u"]: () => shown?.current.giveUp(),
  c: () => shown?.current.writeNote(),
  g: () => shown?.current.lesson?.focus(),
  "+": () => shown?.zoom(),
  "?": () => part("keys").showModal(),
};

/** Give what a key does here, if anything. Where there is a text box, a letter acts only after Esc. */
function actionFor(event) {
  const { key, target } = event;
  const escaped = bar.contains(target);
  if (event.ctrlKey || event.metaKey) {
    if (key === "Enter") return () => shown?.acceptAll();
    return key.toLowerCase() === "z" && !event.shiftKey && !target.edited ? undo : null;
  }
  if (key === "PageDown" || key === "PageUp") return () => shown?.scroll(key === "PageUp" ? -1 : 1);
  if (key === "Escape") {
    if (target.closest(".note")) return () => shown.focus();
    return () => shown?.current.stepBack() || (typist && !escaped ? bar : shown)?.focus();
  }
  if (key === "Enter") return target === desk || target === bar ? () => shown?.focus() : null;
  return isTyping(event) || event.altKey || (typist && !escaped) ? null : KEYS[key.toLowerCase()];
}

guardRepeats(desk);
guardDoubleClicks(desk);
guardEarlyTyping(
  desk,
  () => !shown && typist && !bar.contains(document.activeElement),
  (dropping) => say("early", dropping ? "You began typing with no item on the screen, so those keys are ignored. Press Enter to start afresh." : ""),
);
desk.addEventListener("keydown", (event) => {
  const action = !event.defaultPrevented && !event.isComposing && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
desk.addEventListener("input", ({ target }) => (target.edited = target.value !== target.defaultValue));
desk.addEventListener("answerchange", progress);
part("skip").onclick = KEYS.s;
part("undo").onclick = undo;
part("help").onclick = KEYS["?"];
// After a click on the item, keys go to the answer again, unless text is being selected to copy.
desk.addEventListener("click", ({ pointerType }) => {
  const adrift = document.activeElement.matches("body, #desk, #bar, .item, .answers");
  if (pointerType === "mouse" && adrift && getSelection().isCollapsed) shown?.focus();
});
addEventListener("trouble", warn);
addEventListener("pagehide", () => outbox.flush());
document.addEventListener("visibilitychange", () => (document.hidden ? outbox.flush() : renew()));
document.querySelector("form[action$='/sign-out']").addEventListener("submit", (event) => {
  event.preventDefault();
  outbox.flush().then(() => event.target.submit());
});
setInterval(() => {
  if (document.hidden) return;
  const atWork = Date.now() - renewed > RENEW_MS && lastActive > renewed;
  if (atWork || trouble || !sheets.length) renew();
}, POLL_MS);

progress();
outbox.retry();
fetchAhead();
