import { useEffect, useState } from "preact/hooks";

import { printable } from "../lib/format";
import { useParam } from "../lib/route";
import { Icon } from "./icon";

// A page that came over plain HTTP has no navigator.clipboard, but it has this.
function copyByCommand(text: string) {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  // eslint-disable-next-line @typescript-eslint/no-deprecated
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}

interface CopyProps {
  /** Undefined while it is being fetched. */
  text: string | undefined;
  label?: string;
  primary?: boolean;
}

export function Copy({ text, label = "Copy", primary }: CopyProps) {
  const [said, say] = useState<"Copied" | "Could not copy">();
  useEffect(() => {
    const timer = setTimeout(() => say(undefined), 2000);
    return () => clearTimeout(timer);
  }, [said]);
  const copy = async (what: string) => {
    try {
      await navigator.clipboard.writeText(what);
      say("Copied");
    } catch {
      say(copyByCommand(what) ? "Copied" : "Could not copy");
    }
  };
  return (
    <button
      class={primary ? "copy primary" : "copy"}
      disabled={text === undefined}
      onClick={() => void copy(text ?? "")}
    >
      <Icon name={said === "Copied" ? "passed" : "copy"} />
      <span aria-live="polite">{said ?? label}</span>
    </button>
  );
}

export const Command = ({ text }: { text: string }) => (
  <div class="command">
    <code>{printable(text)}</code>
    <Copy text={text} />
  </div>
);

/** A box for the query's `q`. */
export function Filter({ label }: { label: string }) {
  const [text, setText] = useParam("q");
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
    />
  );
}

interface ChoiceProps {
  label: string;
  /** Of the query. */
  param: string;
  usual?: string;
  options: [value: string, name: string][];
}

export function Choice({ label, param, usual, options }: ChoiceProps) {
  const [value, set] = useParam(param, usual);
  return (
    <select aria-label={label} value={value} onChange={(event) => set(event.currentTarget.value)}>
      {options.map(([option, name]) => (
        <option key={option} value={option}>
          {name}
        </option>
      ))}
    </select>
  );
}

const THEME = "torchdog-theme";

// A browser may refuse storage to a file, or to a page in a sandbox.
function withStorage(action: (storage: Storage) => void) {
  try {
    action(localStorage);
  } catch {
    return;
  }
}

export function restoreTheme() {
  withStorage((storage) => {
    document.documentElement.style.colorScheme = storage.getItem(THEME) ?? "";
  });
}

/** Going back to the system's scheme follows the system again. */
function switchTheme() {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (style.colorScheme || system) === "dark" ? "light" : "dark";
  style.colorScheme = next === system ? "" : next;
  withStorage((storage) => storage.setItem(THEME, style.colorScheme));
}

export const ThemeButton = () => (
  <button class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
    <Icon name="theme" />
  </button>
);
