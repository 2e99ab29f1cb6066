// Reads an allocation as Nomad's API gives it, which leaves out whatever is empty.

const UNHEARD = { State: "pending", Restarts: 0 };

export const hasEnded = (allocation) => ["complete", "failed", "lost"].includes(allocation.ClientStatus);

/** Each with its definition and its state. The main ones come first. */
export function tasksOf(allocation) {
  const group = allocation.Job.TaskGroups.find((each) => each.Name === allocation.TaskGroup);
  const states = new Map(Object.entries(allocation.TaskStates ?? {}));
  const tasks = group.Tasks.map((task) => ({ ...task, ...(states.get(task.Name) ?? UNHEARD) }));
  return tasks.sort((one, other) => Boolean(one.Lifecycle) - Boolean(other.Lifecycle));
}
