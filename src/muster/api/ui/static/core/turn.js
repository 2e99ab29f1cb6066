// A browser opens six connections to a host, for all its tabs together. So only one tab at a time, the visible
// one that was used last, holds any open. Other visible tabs poll, and hidden ones ask nothing.

import { Bell } from "./bell.js";

const channel = new BroadcastChannel("muster.turn");
let claim = 0; // When this tab took the turn. 0 if it is another's.
let latest = 0;

/** Rings when this tab gains or loses the turn, and when it is hidden or shown. */
export const turnChanged = new Bell();
export const hasTurn = () => claim > 0;

function take() {
  if (claim || document.hidden) return;
  claim = latest = Math.max(Date.now(), latest + 1) + Math.random();
  channel.postMessage(claim);
  turnChanged.ring();
}

function release() {
  if (claim) channel.postMessage(0);
  claim = 0;
  turnChanged.ring();
}

channel.onmessage = ({ data: theirs }) => {
  latest = Math.max(latest, theirs);
  if (!theirs) return take();
  if (claim && theirs > claim) {
    claim = 0;
    turnChanged.ring();
  } else if (claim) {
    channel.postMessage(claim);
  }
};

document.addEventListener("visibilitychange", () => (document.hidden ? release() : take()));
addEventListener("pagehide", release);
for (const name of ["focus", "pageshow", "pointerdown", "keydown"]) addEventListener(name, take);
take();
