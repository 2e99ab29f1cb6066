import { redraw } from "../core/redraw.js";
import { stored } from "../core/storage.js";
import { iconButton } from "../parts/controls.js";

const NEXT = { system: "light", light: "dark", dark: "system" };

const choice = stored("theme", (theme) => {
  document.documentElement.dataset.theme = theme;
  redraw();
});

export function themeButton() {
  const theme = Object.hasOwn(NEXT, choice.get()) ? choice.get() : "system";
  return iconButton(theme, `Theme: ${theme}. Change to ${NEXT[theme]}`, () => choice.set(NEXT[theme]));
}
