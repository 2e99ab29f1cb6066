// Reads a task's log, and goes on where it was after a pause or a lost connection.
//
// The API's offsets count over the files that rotation has left, so they are no place to return to. A frame's
// file and offset are. So each request asks for the log's end, and what was seen already is dropped.

import { path } from "../../core/address.js";
import { ApiError, request } from "../../core/api.js";
import { sleep } from "../../core/bell.js";
import { connectionChanged } from "../../core/connection.js";
import { redraw } from "../../core/redraw.js";
import { hasTurn, turnChanged } from "../../core/turn.js";
import { LogText } from "./log-text.js";

const TAIL_BYTES = 256 * 1024;
const SHORT_TAIL_BYTES = 8 * 1024; // Enough to catch up with most logs.
const RETRY_MS = 2000;
const SILENCE_MS = 10_000; // The node sends a frame each second.
const BEGINNING = { file: 0, offset: 0 };
const FRAME = /\s*\{[^"}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"}]*)*\}/y;

export class LogReader {
  text = new LogText();
  error = null;
  hasAnswered = false;
  #address;
  #query;
  #seen = null; // { file, offset } of the end of what `text` was given.

  constructor(allocationId, task, type) {
    this.#address = path`/v1/client/fs/logs/${allocationId}`;
    this.#query = { task, type };
  }

  /** Until `signal` aborts, or all is read of a log that no longer grows. Only one tab holds a stream open. */
  async run(signal, isGrowing) {
    while (!signal.aborted) {
      const interrupted = AbortSignal.any([signal, turnChanged.signal, connectionChanged.signal]);
      if (document.hidden) {
        await sleep(Infinity, interrupted);
        continue;
      }
      try {
        const follow = isGrowing && hasTurn();
        const hasCaughtUp = this.#seen && (await this.#read(SHORT_TAIL_BYTES, follow, interrupted));
        if (!hasCaughtUp) await this.#read(TAIL_BYTES, follow, interrupted);
        if (!isGrowing) return;
      } catch (error) {
        if (interrupted.aborted) continue;
        this.error = error instanceof ApiError ? error : new ApiError(0, "The connection to the node was lost.");
        redraw();
        if (this.error.status === 403 || (this.error.status === 404 && !isGrowing)) return;
      }
      await sleep(RETRY_MS, interrupted);
    }
  }

  /** False if a short tail did not reach back to what was seen. */
  async #read(tail, follow, signal) {
    let known = this.#seen; // Until this answer has come that far.
    let last = null;
    for await (const frame of frames(this.#address, { ...this.#query, origin: "end", offset: tail, follow }, signal)) {
      if (frame.Data) {
        const bytes = decoded(frame.Data);
        const end = { file: Number(frame.File.split(".").at(-1)), offset: frame.Offset };
        const start = { file: end.file, offset: end.offset - bytes.length };
        // Within an answer, there is a gap only if rotation has outrun the reader.
        const hasGap = last ? start.file > last.file + 1 : isAfter(start, known ?? BEGINNING);
        if (hasGap && !last && tail === SHORT_TAIL_BYTES) return false;
        if (hasGap) this.text.addAfterGap(bytes);
        else if (!known || isAfter(start, known)) this.text.add(bytes);
        else if (isAfter(end, known)) this.text.add(bytes.subarray(known.offset - start.offset));
        if (!known || !isAfter(known, end)) [known, this.#seen] = [null, end];
        last = end;
      } else {
        [known, this.#seen] = [null, last]; // The node has no more. If that is less than was seen, it emptied the file.
      }
      this.#answered();
    }
    this.#seen = last;
    this.#answered();
    return true;
  }

  #answered() {
    [this.error, this.hasAnswered] = [null, true];
    redraw();
  }
}

const isAfter = (one, other) => (one.file === other.file ? one.offset > other.offset : one.file > other.file);

function decoded(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index += 1) bytes[index] = text.charCodeAt(index);
  return bytes;
}

/** The stream is JSON objects with nothing between them, cut anywhere. */
async function* frames(address, query, signal) {
  const ending = new AbortController();
  let timer;
  const expectMore = () => {
    clearTimeout(timer);
    timer = setTimeout(() => ending.abort(), SILENCE_MS);
  };
  try {
    expectMore();
    const response = await request("GET", address, { query, timeout: 0, signal: AbortSignal.any([signal, ending.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let pending = "", piece; !(piece = await reader.read()).done; ) {
      expectMore();
      pending += piece.value;
      for (let match; (FRAME.lastIndex = 0, (match = FRAME.exec(pending))); pending = pending.slice(match[0].length)) {
        signal.throwIfAborted();
        yield JSON.parse(match[0]);
      }
    }
  } finally {
    clearTimeout(timer);
    ending.abort();
  }
}
