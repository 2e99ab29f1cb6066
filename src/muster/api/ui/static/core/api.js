// Requests to the agent that served the page. The token travels in a header, and nowhere else.

import { withQuery } from "./address.js";
import { stored } from "./storage.js";

const TIMEOUT_MS = 30_000;

/** Tells of "token" (it has changed), "refused" (it has ended) and "wrote". */
export const apiEvents = new EventTarget();
export const token = stored("token", () => apiEvents.dispatchEvent(new Event("token")));

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(status, message, headers = new Headers()) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

/**
 * Resolves to a successful Response whose body is still unread, or throws an ApiError. `timeout` covers the
 * body too, so a stream passes 0.
 */
export async function request(method, address, options = {}) {
  const { query, body, signal, timeout = TIMEOUT_MS, secret = token.get() } = options;
  if (/\/\.\.?(\/|$)/.test(address)) throw new ApiError(400, 'A browser cannot ask for the name "." or "..".');
  const response = await orNoAnswer(method, signal, () =>
    fetch(withQuery(address, query), {
      method,
      headers: secret ? { "X-Nomad-Token": secret } : {},
      body: body === undefined ? undefined : JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.any([signal, timeout && AbortSignal.timeout(timeout)].filter(Boolean)),
    }),
  );
  if (response.ok) return response;
  const message = (await orNoAnswer(method, signal, () => response.text())).trim() || response.statusText;
  if (response.status === 403 && secret && secret === token.get() && message.includes("ACL token not found")) {
    apiEvents.dispatchEvent(new CustomEvent("refused", { detail: message }));
  }
  throw new ApiError(response.status, message, response.headers);
}

export async function readText(method, address, options = {}) {
  const response = await request(method, address, options);
  return { headers: response.headers, text: await orNoAnswer(method, options.signal, () => response.text()) };
}

export async function get(address, query, options) {
  return JSON.parse((await readText("GET", address, { ...options, query })).text);
}

/** Every live query is asked again afterwards, so the page shows the change at once. */
export async function send(method, address, query, body) {
  try {
    const { text } = await readText(method, address, { query, body });
    return text ? JSON.parse(text) : null;
  } finally {
    apiEvents.dispatchEvent(new Event("wrote"));
  }
}

async function orNoAnswer(method, signal, work) {
  try {
    return await work();
  } catch (error) {
    if (signal?.aborted) throw error;
    const doubt = method === "GET" ? "" : " The change may or may not have been made.";
    throw new ApiError(0, `The agent does not answer.${doubt}`);
  }
}
