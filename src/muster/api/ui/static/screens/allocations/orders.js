// What can be done to an allocation. Each is confirmed first.

import { path } from "../../core/address.js";
import { readText, send } from "../../core/api.js";
import { sleep } from "../../core/bell.js";
import { h } from "../../core/dom.js";
import { confirm } from "../../parts/dialog.js";
import { toast } from "../../parts/toast.js";
import { tasksOf } from "./tasks.js";

const REFUSAL_MS = 1500;

export async function stop(allocation) {
  const isDone = await confirm({
    title: `Stop ${allocation.Name}?`,
    body: h("p", null, "Its services leave the catalog, its tasks are stopped, and a new allocation takes its place."),
    action: "Stop allocation",
    danger: true,
    run: () => send("PUT", path`/v1/allocation/${allocation.ID}/stop`),
  });
  if (isDone) toast(`Stopping ${allocation.Name}`);
}

export function restart(page, allocation) {
  const running = tasksOf(allocation).filter((task) => task.State === "running");
  let chosen = "";
  const body = () => [
    h("p", null, "The tasks start again on the same node. Their services are out of the catalog meanwhile."),
    running.length > 1 && h("label.field", null, "Tasks",
      h("select", { value: chosen, onchange: (event) => (chosen = event.target.value) },
        h("option", { value: "" }, "All that are running"),
        running.map((task) => h("option", { value: task.Name }, task.Name)),
      ),
    ),
  ];

  // The answer comes when the tasks are ready again, which may take minutes. A refusal comes at once.
  async function run() {
    const leaving = new AbortController();
    const options = { body: { TaskName: chosen }, timeout: 0, signal: leaving.signal };
    const name = chosen || allocation.Name;
    const request = readText("PUT", path`/v1/client/allocation/${allocation.ID}/restart`, options);
    if (await Promise.race([request, sleep(REFUSAL_MS)])) return toast(`Restarted ${name}`);
    toast(`Restarting ${name}`, "busy");
    sleep(Infinity, page.signal).then(() => leaving.abort());
    request.then(
      () => toast(`Restarted ${name}`),
      (error) => leaving.signal.aborted || toast(error.message, "bad"),
    );
  }
  return confirm({ title: `Restart ${allocation.Name}?`, body, action: "Restart tasks", run });
}
