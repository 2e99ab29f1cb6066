// Lets loops sleep until a time has passed or something has happened.

export class Bell {
  #controller = new AbortController();

  /** Aborts at the next ring. */
  get signal() {
    return this.#controller.signal;
  }

  ring() {
    const rung = this.#controller;
    this.#controller = new AbortController();
    rung.abort();
  }
}

/** Resolves after `ms`, which may be Infinity, or as soon as one of the signals aborts. */
export function sleep(ms, ...signals) {
  return new Promise((resolve) => {
    const timer = ms === Infinity ? 0 : setTimeout(wake, ms);
    function wake() {
      clearTimeout(timer);
      for (const signal of signals) signal.removeEventListener("abort", wake);
      resolve();
    }
    for (const signal of signals) signal.addEventListener("abort", wake);
    if (signals.some((signal) => signal.aborted)) wake();
  });
}
