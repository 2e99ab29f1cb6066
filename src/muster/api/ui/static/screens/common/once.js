import { sleep } from "../../core/bell.js";
import { redraw } from "../../core/redraw.js";

const RETRY_MS = 2000;

/** Like a live query, for an answer that does not change. It is asked for until it comes or is refused. */
export function once(page, read) {
  const result = { data: undefined, error: null };
  (async () => {
    while (!page.signal.aborted) {
      try {
        Object.assign(result, { data: await read(), error: null });
      } catch (error) {
        result.error = error;
      }
      redraw();
      if (!result.error || [403, 404].includes(result.error.status)) return;
      await sleep(RETRY_MS, page.signal);
    }
  })();
  return result;
}
