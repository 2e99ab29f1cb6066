// Whether what the page shows is current. A blocking query is silent both when nothing changes and when the
// agent hangs, so a small request of its own tells the two apart.

import { readText } from "./api.js";
import { Bell, sleep } from "./bell.js";
import { redraw } from "./redraw.js";
import { turnChanged } from "./turn.js";

const INTERVAL_MS = 3000;
const RETRY_MS = 1000;
const PATIENCE_MS = 5000;

/**
 * `state` is "live", "stale" (the agent answers, but knows of no working leader) or "lost". `currentAt` is
 * when it was last found live, or 0.
 */
export const connection = { state: "live", cause: "", currentAt: 0 };
export const connectionChanged = new Bell();
const doubted = new Bell();

export const doubtConnection = () => doubted.ring();

export async function watchConnection() {
  for (;;) {
    while (document.hidden) await sleep(Infinity, turnChanged.signal);
    const [state, cause] = await probe();
    const hasChanged = state !== connection.state;
    Object.assign(connection, { state, cause }, state === "live" && { currentAt: Date.now() });
    if (hasChanged) {
      connectionChanged.ring();
      redraw();
    }
    await sleep(state === "live" ? INTERVAL_MS : RETRY_MS, doubted.signal);
  }
}

async function probe() {
  try {
    const options = { query: { stale: true }, timeout: PATIENCE_MS, secret: "" };
    const { headers, text } = await readText("GET", "/v1/status/leader", options);
    const cause = headers.get("X-Muster-Stale") ?? (text.trim() === '""' ? "the cluster has no leader" : "");
    return [cause ? "stale" : "live", cause];
  } catch (error) {
    // Only an agent's own answer is plain text. A proxy's error page means that the agent is away.
    const isAgents = error.headers.get("Content-Type")?.startsWith("text/plain");
    return error.status === 503 && isAgents ? ["stale", error.message] : ["lost", ""];
  }
}
