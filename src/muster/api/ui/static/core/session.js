// Who is signed in, and which namespaces they see.

import { ApiError, apiEvents, get, token } from "./api.js";
import { live } from "./live.js";
import { redraw } from "./redraw.js";

const REFRESH_MS = 30_000;
let self, namespaces;

export const session = {
  /** The path at which the sign-in form was asked for, and why, if not by the user. */
  askedAt: "",
  notice: "",

  get isAsking() {
    return this.askedAt === location.pathname;
  },
  get hasToken() {
    return Boolean(token.get());
  },
  get hasAcls() {
    return this.hasToken || self.data?.AccessorID === "anonymous";
  },
  get token() {
    return self.data;
  },
  get namespaces() {
    return namespaces.data?.map((each) => each.Name) ?? [];
  },
  get seesNothing() {
    return this.hasAcls && !this.hasToken && namespaces.data?.length === 0;
  },
};

export function startSession() {
  apiEvents.addEventListener("token", identify);
  apiEvents.addEventListener("refused", ({ detail }) => {
    token.set("");
    askForToken(detail.includes("expired") ? "Your token has expired." : "Your token is no longer valid.");
  });
  identify();
}

function identify() {
  self?.stop();
  namespaces?.stop();
  self = live("/v1/acl/token/self", {}, { every: REFRESH_MS });
  namespaces = live("/v1/namespaces", {}, { every: REFRESH_MS });
  Object.assign(session, { askedAt: "", notice: "" });
  redraw();
}

export function askForToken(notice = "") {
  Object.assign(session, { askedAt: location.pathname, notice });
  redraw();
}

/** Keeps the token only if the cluster knows it. Throws an ApiError. */
export async function signIn(secret) {
  if (!/^[!-~]+$/.test(secret)) throw new ApiError(400, "That is not a token: one has no spaces or accents.");
  try {
    await get("/v1/acl/token/self", {}, { secret });
  } catch (error) {
    if (error.status !== 403) throw error;
    const isExpired = error.message.includes("expired");
    throw new ApiError(403, isExpired ? "That token has expired." : "The cluster does not know that token.");
  }
  token.set(secret);
}

export function signOut() {
  token.set("");
}
