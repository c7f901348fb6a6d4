// Keys and clicks that were meant for what was on the screen a moment ago must not answer what is
// there now. These listeners run before any other, and stop them.

import { isTyping } from "./dom.js";

const DOUBLE_MS = 500;
const DOUBLE_PX = 30;

function stop(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** A key that is held down answers once. */
export function guardRepeats(desk) {
  const answers = (event) => event.key === "Enter" || (!isTyping(event) && event.key.length === 1);
  desk.addEventListener("keydown", (event) => event.repeat && answers(event) && stop(event), { capture: true });
}

/** A double click or tap presses once. Not every browser counts taps, so they are timed as well. */
export function guardDoubleClicks(desk) {
  let last = null;
  const guard = (event) => {
    const { detail, clientX: x, clientY: y } = event;
    if (!detail || !event.target.closest("button, .option")) return; // a key's click has no count
    const again = last && performance.now() - last.time < DOUBLE_MS && Math.hypot(x - last.x, y - last.y) < DOUBLE_PX;
    if (detail > 1 || again) stop(event);
    else if (event.type === "click") last = { x, y, time: performance.now() };
  };
  for (const type of ["mousedown", "click"]) desk.addEventListener(type, guard, { capture: true });
}

/**
 * A value that is begun while `isEarly()`, with no item on the screen, is dropped whole: its end
 * alone would be another value. `dropping(true or false)` is told, so that it can say so.
 */
export function guardEarlyTyping(desk, isEarly, dropping) {
  let begun = false;
  const set = (value) => begun !== value && dropping((begun = value));
  desk.addEventListener("pointerdown", () => set(false), { capture: true });
  desk.addEventListener(
    "keydown",
    (event) => {
      const types = event.key.length === 1 && !event.ctrlKey && !event.metaKey;
      const ends = event.key === "Enter" || event.key === "Escape";
      if (types && isEarly()) set(true);
      if (begun && (types || ends)) stop(event);
      if (ends) set(false);
    },
    { capture: true },
  );
}
