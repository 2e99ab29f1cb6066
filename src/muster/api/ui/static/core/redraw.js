// The whole page is one function of its state, drawn at most once a frame.

import { afterEachEvent, patch } from "./dom.js";

const CLOCK_MS = 1000; // Relative times move on by themselves.
let draw = () => {};
let isDue = false;

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/** For what must be there before the next key arrives. */
export const drawNow = () => draw();

export function mount(root, view) {
  root.replaceChildren();
  draw = () => patch(root, view());
  afterEachEvent(redraw);
  setInterval(redraw, CLOCK_MS);
  // Long tables draw only the rows in sight.
  addEventListener("scroll", redraw, { passive: true });
  addEventListener("resize", redraw);
  draw();
}
