// Active time: it runs only while the page is in view and somebody is plainly at it.

const PATIENCE_MS = 30000;

let running = null;
let last = performance.now();
let visible = !document.hidden;
export let lastActive = Date.now();

function tick() {
  const now = performance.now();
  if (running && visible) running.seconds += Math.min(now - last, PATIENCE_MS) / 1000;
  last = now;
  visible = !document.hidden;
  lastActive = Date.now();
}

/** Charge time to `account.seconds` from now on, or to nothing. */
export function charge(account) {
  tick();
  running = account;
}

for (const type of ["keydown", "pointerdown", "pointermove", "wheel", "visibilitychange"]) {
  document.addEventListener(type, tick, { capture: true, passive: true });
}
