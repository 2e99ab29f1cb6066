// Opens the screen that the address names. A screen is a module whose default export takes a `page` and
// returns its view: a function that describes it as it is now.

import { withQuery } from "./address.js";
import { apiEvents } from "./api.js";
import { live } from "./live.js";
import { redraw } from "./redraw.js";

/** `failure` is "unknown" (no such address), "unloaded" (its files did not come) or an Error. */
export const current = { key: 0, section: "", scope: "*", page: null, view: null, failure: null };

let routes, closer;
let opened = "";

export function startRouter(table) {
  routes = table;
  addEventListener("popstate", open);
  document.addEventListener("click", followLink);
  apiEvents.addEventListener("token", () => {
    opened = ""; // Nothing that the last token saw may stay.
    open();
  });
  open();
}

export function navigate(address, { replace = false } = {}) {
  const isHere = address === location.pathname + location.search;
  history[replace || isHere ? "replaceState" : "pushState"](null, "", address);
  if (open()) scrollTo(0, 0);
}

function followLink(event) {
  const link = event.target.closest("a[href^='/ui/']");
  const isPlain = !(event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!link || !isPlain || link.target || event.defaultPrevented) return;
  event.preventDefault();
  navigate(link.getAttribute("href"));
}

/** Whether it is another screen. A change of any parameter but the namespace only redraws. */
function open() {
  redraw();
  const asked = new URLSearchParams(location.search).get("namespace");
  const place = `${location.pathname}?${asked}`;
  if (place === opened) return false;
  opened = place;
  closer?.abort();
  closer = new AbortController();
  const { route, id } = match(location.pathname);
  const page = makePage(id, asked || (id ? "default" : "*"), closer.signal);
  Object.assign(current, { section: route?.section, page, view: null, failure: route ? null : "unknown" });
  current.key += 1;
  // The top bar shows the scope, and must never name one namespace above something of another.
  if (route?.isList || (asked && current.scope !== "*")) current.scope = page.namespace;
  if (route) load(route, page);
  return true;
}

async function load(route, page) {
  const module = await route.load().catch(() => null);
  if (page.signal.aborted) return;
  try {
    if (module) current.view = module.default(page);
    else current.failure = "unloaded";
  } catch (error) {
    current.failure = error;
    reportError(error);
  }
  redraw();
}

function match(pathname) {
  const exact = routes.find(({ path }) => [pathname, `${pathname}/`, pathname.replace(/\/$/, "")].includes(path));
  if (exact && !exact.path.endsWith("*")) return { route: exact, id: "" };
  const route = routes.find(({ path }) => path.endsWith("*") && pathname.startsWith(path.slice(0, -1)));
  try {
    return route ? { route, id: decodeURIComponent(pathname.slice(route.path.length - 1)) } : {};
  } catch {
    return {};
  }
}

function makePage(id, namespace, signal) {
  const parameters = () => new URLSearchParams(location.search);
  const address = (changes) => withQuery(location.pathname, { ...Object.fromEntries(parameters()), ...changes });
  return {
    id,
    namespace,
    signal,
    title: id,
    address,
    parameter: (name) => parameters().get(name) ?? "",
    setParameters: (changes) => navigate(address(changes), { replace: true }),
    live: (path, query, options) => live(path, query, { ...options, signal }),
  };
}
