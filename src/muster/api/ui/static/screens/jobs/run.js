// Runs a new job, or changes one: first the plan, and then exactly that.

import { to } from "../../core/address.js";
import { apiEvents, token } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { bytes, capital } from "../../core/format.js";
import { navigate } from "../../core/router.js";
import { session } from "../../core/session.js";
import { button } from "../../parts/controls.js";
import { callout, card, heading } from "../../parts/layout.js";
import { empty, loaded } from "../../parts/states.js";
import { toast } from "../../parts/toast.js";
import { once } from "../common/once.js";
import { slot } from "../common/slot.js";
import { editor } from "./editor.js";
import { makePlan, planView, submit } from "./plan.js";
import { readJobText } from "./stored.js";
import { trailOf } from "./trail.js";

const MOST_FILE_BYTES = 4 * 2 ** 20;
const NEW_JOB = { source: "", variables: "" };

// What was typed outlasts a look at another screen, a change of token and a token's expiry, but no signing out.
const drafts = new Map();
let hasExpired = false;
apiEvents.addEventListener("refused", () => (hasExpired = true), { capture: true });
apiEvents.addEventListener("token", () => {
  if (!token.get() && !hasExpired) drafts.clear();
  hasExpired = false;
});

// A text field has no other line ends.
const asTyped = (text) => text.replace(/\r\n?/g, "\n");

export default function run(page) {
  const [reading, editing] = [slot(page), slot(page)];
  const namespace = page.namespace === "*" ? "default" : page.namespace;
  return () => {
    const id = page.parameter("job");
    page.title = id ? `Edit ${id}` : "Run a job";
    const stored = reading(id, (part) => (id ? once(part, () => readJobText(id, namespace)) : { data: NEW_JOB }));
    return [
      heading({ title: page.title, trail: id ? trailOf(namespace, id) : [["Jobs", "/ui/jobs"]] }),
      loaded(stored, "this job", (original) => editing(id, (part) => form(part, id, namespace, original))()),
    ];
  };
}

function form(page, id, namespace, original) {
  const key = id && `${namespace}/${id}`;
  const untouched = { source: asTyped(original.source), variables: asTyped(original.variables), index: original.index };
  let draft = drafts.get(key) ?? untouched;
  let [plan, failure, isBusy] = [null, "", false];

  function change(changes) {
    drafts.set(key, (draft = { ...draft, ...changes }));
    [plan, failure] = [null, ""];
  }

  function discard() {
    change({});
    drafts.delete(key);
    draft = untouched;
  }

  /** A token may have no rights in the default namespace. */
  function fallbackNamespace() {
    const known = session.namespaces;
    return draft.namespace ?? (id || !known.length || known.includes(namespace) ? namespace : known[0]);
  }

  async function attempt(work) {
    if (isBusy) return;
    [isBusy, failure] = [true, ""];
    try {
      await work();
    } catch (error) {
      [plan, failure] = [null, error.message];
    }
    isBusy = false;
  }

  const planIt = () =>
    attempt(async () => {
      const asked = draft;
      plan = null;
      const made = await makePlan({ ...asked, namespace: fallbackNamespace(), isBinding: Boolean(id) });
      if (draft === asked) plan = made;
    });

  const runIt = () =>
    attempt(async () => {
      const planned = plan;
      const warnings = await submit(planned);
      drafts.delete(key);
      toast(`Submitted ${planned.id}`);
      for (const warning of warnings) toast(capital(warning), "warn");
      if (!page.signal.aborted) navigate(to.job(planned.id, planned.namespace));
    });

  const openFile = ({ target }) =>
    attempt(async () => {
      const [file] = target.files;
      target.value = "";
      if (file?.size > MOST_FILE_BYTES) throw new Error(`A job file has at most ${bytes(MOST_FILE_BYTES)}.`);
      if (file) change({ source: asTyped(await file.text()) });
    });

  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && planIt();
  const reveal = (element) => element.focus();

  function outcome() {
    if (failure) {
      return h("div.outcome", { key: "failure", role: "alert", tabindex: -1, oncreate: reveal }, callout("bad", h("pre.message", null, failure)));
    }
    if (!plan) return empty({ icon: "jobs", title: "Nothing is run without a plan", text: "It shows what would start, change and stop." });
    const isOvertaken = id === plan.id && draft.index !== plan.answer.JobModifyIndex;
    return h("div.stack.outcome", { key: "plan", tabindex: -1, oncreate: reveal },
      isOvertaken && callout("warn", "The job has changed since this text was opened. The plan may undo that change."),
      id && id !== plan.id && callout("warn", `This text is of another job, so ${id} stays as it is.`),
      plan.named !== plan.namespace && callout("warn", `The text names the namespace ${plan.named}, but an edit stays in ${plan.namespace}.`),
      planView(plan),
      h("div.actions", null, button("Run this plan", { kind: "primary", icon: "play", "aria-disabled": isBusy, onclick: runIt })),
    );
  }

  const namespaces = () =>
    h("label.inline.muted", null, "Namespace, if the job names none",
      h("select", { value: fallbackNamespace(), onchange: (event) => change({ namespace: event.target.value }) },
        session.namespaces.map((name) => h("option", { key: name, value: name }, name)),
      ),
    );

  return () =>
    h("div.run", { onkeydown },
      card(
        {
          title: "Job file",
          actions: [
            draft !== untouched && button(id ? "Discard changes" : "Clear", { kind: "quiet", onclick: discard }),
            h("label.button.file-button", null, "Open a file", h("input.unseen", { type: "file", onchange: openFile })),
          ],
        },
        editor({ label: "Text of the job file", placeholder: "Paste a job, in HCL or JSON", rows: 18, value: draft.source, onChange: (source) => change({ source }) }),
        h("h3", null, "Variables"),
        editor({ label: "Variables", placeholder: 'name = "value"', rows: 3, value: draft.variables, onChange: (variables) => change({ variables }) }),
        h("div.toolbar", null,
          !id && session.namespaces.length > 1 && namespaces(),
          h("div.actions", null, button("Plan", { kind: plan ? null : "primary", title: "Ctrl+Enter", "aria-disabled": isBusy, onclick: planIt })),
        ),
      ),
      card({ title: "Plan" }, outcome()),
    );
}
