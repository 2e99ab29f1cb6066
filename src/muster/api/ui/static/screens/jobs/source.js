// The text of one version of a job.

import { h } from "../../core/dom.js";
import { button } from "../../parts/controls.js";
import { card } from "../../parts/layout.js";
import { loaded } from "../../parts/states.js";
import { once } from "../common/once.js";
import { spelledOut } from "../common/plain-text.js";
import { slot } from "../common/slot.js";
import { readJobText } from "./stored.js";

export function source(page) {
  const reading = slot(page);
  const code = (label, text) => h("pre.code", { tabindex: 0, "aria-label": label }, text);
  return (job) => {
    const version = /^\d+$/.test(page.parameter("version")) ? Number(page.parameter("version")) : job.Version;
    // A job that is purged and run anew has the same numbers again.
    const text = reading(`${version} ${job.SubmitTime}`, (part) =>
      once(part, async () => {
        const read = await readJobText(job.ID, job.Namespace, version);
        return { ...read, source: spelledOut(read.source), variables: spelledOut(read.variables) };
      }),
    );
    const actions = version !== job.Version && button("Show the current version", { href: page.address({ version: "" }) });
    return loaded(text, "its source", ({ source: written, variables, isOriginal }) => [
      variables && card({ title: "Variables", flush: true }, code("The variables", variables)),
      card({ title: `Version ${version}`, note: !isOriginal && "It has no source file, so this is its JSON.", actions, flush: true },
        code("The source", written),
      ),
    ]);
  };
}
