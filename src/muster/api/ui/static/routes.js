// A path's "*" is the screen's id. A list is of all namespaces unless its address names one.

const route = (path, section, load) => ({ path, section, load });
const list = (...given) => ({ ...route(...given), isList: true });

export const ROUTES = [
  list("/ui/", "services", () => import("./screens/services/list.js")),
  list("/ui/services", "services", () => import("./screens/services/list.js")),
  route("/ui/services/*", "services", () => import("./screens/services/service.js")),
  list("/ui/jobs", "jobs", () => import("./screens/jobs/list.js")),
  route("/ui/jobs/*", "jobs", () => import("./screens/jobs/job.js")),
  route("/ui/run", "jobs", () => import("./screens/jobs/run.js")),
  route("/ui/allocations/*", "jobs", () => import("./screens/allocations/allocation.js")),
  list("/ui/nodes", "nodes", () => import("./screens/nodes/list.js")),
  route("/ui/nodes/*", "nodes", () => import("./screens/nodes/node.js")),
];
