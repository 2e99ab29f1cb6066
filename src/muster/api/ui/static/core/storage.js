// A value that all tabs share and that outlives them. Where storage is forbidden, it lasts as long as the tab.

export function stored(name, onChange) {
  const key = `muster.${name}`;
  let value = attempt(() => localStorage.getItem(key)) ?? "";
  addEventListener("storage", (event) => {
    if (event.key !== key && event.key !== null) return;
    value = event.newValue ?? "";
    onChange(value);
  });
  return {
    get: () => value,
    set(next) {
      value = next;
      attempt(() => (next ? localStorage.setItem(key, next) : localStorage.removeItem(key)));
      onChange(value);
    },
  };
}

function attempt(work) {
  try {
    return work();
  } catch {
    return null;
  }
}
