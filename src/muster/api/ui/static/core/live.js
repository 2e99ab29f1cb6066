// Keeps an answer current. The first few queries of the tab whose turn it is block on the agent. The others
// poll, and are asked at once when a blocking one has news.

import { ApiError, apiEvents, readText } from "./api.js";
import { Bell, sleep } from "./bell.js";
import { connection, connectionChanged, doubtConnection } from "./connection.js";
import { redraw } from "./redraw.js";
import { hasTurn, turnChanged } from "./turn.js";

const MOST_PARKED = 2;
const WAIT_SECONDS = 30;
const POLL_MS = 2000;
const LEAST_GAP_MS = 100;
const MOST_GAP_MS = 1000;
const REST_PER_WORK = 4; // An answer that is slow to come is asked for less often.

const mayPark = []; // Oldest first.
const behind = new Set(); // Those that keep failing although the agent is well.
const news = new Bell();
const wrote = new Bell();
apiEvents.addEventListener("wrote", () => wrote.ring());

/** Why an answer on the page is no longer kept current, or "". */
export const causeOfLag = () => [...behind].find((each) => each.data !== undefined)?.error.message ?? "";

/**
 * Returns { data, error, isFiltered, stop() }, and keeps it current until `signal` aborts. `data` is undefined
 * until the first answer. It outlasts an outage, but not a refusal. With `every` (ms), the query never blocks.
 */
export function live(address, query, { signal, every } = {}) {
  const stopper = new AbortController();
  const result = { data: undefined, error: null, isFiltered: false, stop: () => stopper.abort() };
  const stopped = AbortSignal.any([stopper.signal, signal].filter(Boolean));
  if (!every && !stopped.aborted) {
    mayPark.push(result);
    stopped.addEventListener("abort", () => mayPark.splice(mayPark.indexOf(result), 1));
  }
  stopped.addEventListener("abort", () => behind.delete(result));
  follow(result, address, query, stopped, every);
  return result;
}

async function follow(result, address, query, stopped, every) {
  const parks = () => hasTurn() && mayPark.slice(0, MOST_PARKED).includes(result);
  let index = null;
  let lastText = null;
  let gap = LEAST_GAP_MS;
  while (!stopped.aborted) {
    if (document.hidden) {
      index = null;
      await sleep(Infinity, stopped, turnChanged.signal);
      continue;
    }
    const blocks = Boolean(index) && parks();
    const causes = [stopped, connectionChanged.signal, turnChanged.signal, wrote.signal];
    const [began, hadNews] = [performance.now(), news.signal];
    try {
      const { headers, text } = await readText("GET", address, {
        query: {
          ...query,
          ...(blocks && { index, wait: `${WAIT_SECONDS}s` }),
          ...(connection.state === "stale" && { stale: true }),
        },
        signal: AbortSignal.any(blocks ? causes : causes.slice(0, 2)),
        timeout: blocks ? 2 * WAIT_SECONDS * 1000 : undefined,
      });
      index = headers.get("X-Nomad-Index");
      if (headers.has("X-Muster-Stale") && connection.state === "live") doubtConnection();
      if (text !== lastText || result.error) {
        if (text !== lastText) result.data = JSON.parse(text);
        [result.error, lastText] = [null, text];
        behind.delete(result);
        if (blocks) news.ring();
        redraw();
      }
      result.isFiltered = headers.has("X-Nomad-Results-Filtered-By-ACLs");
    } catch (error) {
      index = null; // The agent that answers next may be a new one, whose indexes start again.
      if (error.name === "AbortError" || stopped.aborted) continue;
      if (result.error && !every && connection.state === "live") behind.add(result);
      else behind.delete(result);
      result.error = error instanceof ApiError ? error : new ApiError(502, "The answer is not JSON.");
      if (isRefusal(result.error)) [result.data, lastText] = [undefined, null];
      else doubtConnection();
      redraw();
    }
    const took = performance.now() - began;
    if (index && parks()) {
      // Answers that come back to back mean churn, of which nobody can read every step.
      gap = blocks && took < MOST_GAP_MS ? Math.min(gap * 2, MOST_GAP_MS) : LEAST_GAP_MS;
      await sleep(gap, stopped);
    } else {
      const rest = result.error ? 0 : took * REST_PER_WORK;
      await sleep(Math.max(LEAST_GAP_MS, blocks ? 0 : rest), ...causes);
      await sleep(every ?? POLL_MS, ...causes, ...(every ? [] : [hadNews]));
    }
  }
}

function isRefusal({ status }) {
  return status >= 400 && status < 500 && status !== 429;
}
