// Shortcuts, which work wherever nothing is being typed.

/** Moves the focus among the page's rows. */
function step(by: 1 | -1) {
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}

/** A shortcut is one key, or two with a space between them. */
export function listenToKeys(more: Record<string, () => void>) {
  const shortcuts = new Map(Object.entries({ j: () => step(1), k: () => step(-1), ...more }));
  let previous = "";
  addEventListener("keydown", (event) => {
    const typing = (event.target as Element).closest("input, select, textarea, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = shortcuts.get(`${previous} ${event.key}`) ?? shortcuts.get(event.key);
    previous = action ? "" : event.key;
    if (!action) return;
    event.preventDefault();
    action();
  });
}

export const focusFilter = () => document.querySelector<HTMLElement>("main [type=search]")?.focus();
export const pressCopy = () => document.querySelector<HTMLElement>("main .primary.copy")?.click();
