// Not a module, so that it runs before the first paint and a chosen theme does not flash.
try {
  document.documentElement.dataset.theme = localStorage.getItem("muster.theme") ?? "system";
} catch {
  // The browser forbids storage.
}
