// The pieces in which one instance is shown.

import { to } from "../../core/address.js";
import { h } from "../../core/dom.js";
import { hostPort, shortId } from "../../core/format.js";
import { badge } from "../../parts/badge.js";
import { command } from "../../parts/controls.js";

/** An outside service's id is unique only on its host and its side of the bridge, and a missing instance has none. */
export const keyOf = ({ ID, AllocID, NodeName, Mirrored, JobID, Group, Cause }) =>
  ID ? `${ID} ${AllocID ? "" : NodeName}${Mirrored ? " mirrored" : ""}` : `${JobID} ${Group} ${AllocID} ${Cause}`;

export const addressOf = ({ Address, Port }) => Address && hostPort(Address, Port);
export const nameOf = (instance) =>
  addressOf(instance) || shortId(instance.AllocID) || instance.Group || instance.JobID || instance.ID;

export const nodeLink = ({ NodeID, NodeName, AllocID }) =>
  AllocID && NodeID ? h("a", { href: to.node(NodeID) }, NodeName || shortId(NodeID)) : NodeName;

export const allocationLink = ({ AllocID }, namespace) =>
  AllocID && h("a.mono", { href: to.allocation(AllocID, namespace) }, shortId(AllocID));

export function nextStep({ NextStep, Command }) {
  return [
    NextStep && h("p", null, h("span.muted", null, "Next step: "), NextStep),
    Command && command(Command),
  ];
}

export function checkResult({ Name, Status, Output, StatusCode }) {
  return h("div.check", { key: Name },
    h("div.inline", null,
      badge(Status, { plain: true }),
      h("bdi", null, Name),
      StatusCode > 0 && h("span.muted", null, `HTTP ${StatusCode}`),
    ),
    Output && h("pre", { tabindex: 0 }, Output),
  );
}
