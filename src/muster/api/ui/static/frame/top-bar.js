import { withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { current, navigate } from "../core/router.js";
import { session } from "../core/session.js";
import { icon } from "../parts/icon.js";
import { accountButton } from "./account.js";
import { freshness } from "./banner.js";
import { searchButton } from "./search.js";
import { themeButton } from "./theme.js";

const SECTIONS = { services: "/ui/", jobs: "/ui/jobs", nodes: "/ui/nodes" };
export const MARK = new URL("../mark.svg", import.meta.url).pathname;

const listOf = (section, scope) => withQuery(SECTIONS[section], { namespace: scope === "*" ? "" : scope });

export function topBar() {
  return h("header.top-bar", null,
    h("a.brand", { href: "/ui/", "aria-label": "Muster" }, h("img", { src: MARK, alt: "", width: 24, height: 24 }), h("span", null, "Muster")),
    h("nav.sections", { "aria-label": "Main" },
      Object.keys(SECTIONS).map((section) =>
        h("a", { href: listOf(section, current.scope), "aria-current": section === current.section ? "page" : null },
          icon(section),
          capital(section),
        ),
      ),
    ),
    h("div.tools", null,
      h("span.pulse", { class: freshness() }, capital(freshness())),
      searchButton(),
      namespaceChoice(),
      themeButton(),
      accountButton(),
    ),
  );
}

function namespaceChoice() {
  const names = [...new Set([...session.namespaces, current.scope])].filter((name) => name !== "*");
  if (names.length < 2 && current.scope === "*") return null;
  const onchange = (event) => navigate(listOf(current.section ?? "services", event.target.value));
  return h("select", { "aria-label": "Namespace", value: current.scope, onchange },
    h("option", { value: "*" }, "All namespaces"),
    names.map((name) => h("option", { key: name, value: name }, name)),
  );
}
