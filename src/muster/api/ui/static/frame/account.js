import { h } from "../core/dom.js";
import { askForToken, session, signOut } from "../core/session.js";
import { tags } from "../parts/badge.js";
import { button } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { facts } from "../parts/layout.js";
import { ago } from "../parts/time.js";

export function accountButton() {
  if (!session.hasAcls) return null;
  const [label, name, shape, onclick] = session.hasToken
    ? ["Your token", session.token?.Name || "Token", "user", () => openDialog({ label: "Your token" }, account)]
    : ["Sign in", "Sign in", "lock", () => askForToken()];
  const props = { kind: "quiet account", icon: shape, "aria-label": session.hasToken ? `${label}: ${name}` : label, onclick };
  return button(h("span", null, name), props);
}

function account(close) {
  const { Name, Type, AccessorID, Policies, Roles, ExpirationTime } = session.token ?? {};
  return h("div.stack", null,
    h("h2", null, "Your token"),
    facts([
      ["Name", Name],
      ["Type", Type],
      ["Expires", session.token && (ago(ExpirationTime) ?? "never")],
      ["Policies", Policies?.length > 0 && tags(Policies)],
      ["Roles", Roles?.length > 0 && tags(Roles.map((role) => role.Name))],
      ["Accessor", AccessorID && h("code", null, AccessorID)],
    ]),
    h("div.actions", null,
      button("Close", { onclick: () => close() }),
      button("Sign out", { kind: "primary", onclick: signOut }),
    ),
  );
}
