// The address is the state of the page. A report has no server, so it keeps its own after a '#'.
import { useEffect } from "preact/hooks";

import { createStore, useStore } from "./store";

type Query = Record<string, string | number | null | undefined>;

let prefix = "";
const address = createStore(new URL("http://page/"));

function read() {
  const text = prefix ? location.hash.slice(1) : location.pathname + location.search;
  address.set(new URL(`http://page${text.startsWith("/") ? text : "/"}`));
}

/** What `navigate` takes and a link can hold. Empty values are left out. */
export function href(path: string, query: Query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const search = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]));
  return prefix + path + (pairs.length > 0 ? `?${search.toString()}` : "");
}

/** The present address, with some of its query changed. */
export function hrefWith(changes: Query) {
  const { pathname, searchParams } = address.get();
  return href(pathname, { ...Object.fromEntries(searchParams), ...changes });
}

export function navigate(to: string, replace = false) {
  const before = address.get().pathname;
  history[replace ? "replaceState" : "pushState"](null, "", to);
  read();
  if (address.get().pathname === before) return;
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

function followLink(event: MouseEvent) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) {
    return;
  }
  const to = (event.target as Element).closest("a:not([target])")?.getAttribute("href");
  if (!to?.startsWith(`${prefix}/`)) return;
  event.preventDefault();
  navigate(to);
}

export function startRouter(mode: "path" | "hash") {
  prefix = mode === "hash" ? "#" : "";
  addEventListener("popstate", read);
  document.addEventListener("click", followLink);
  read();
}

export const useAddress = () => useStore(address);

/** One value of the query. Setting it adds nothing to the browser's history. */
export function useParam(name: string, usual = "") {
  const value = useAddress().searchParams.get(name) ?? usual;
  const set = (next: string) => navigate(hrefWith({ [name]: next === usual ? null : next }), true);
  return [value, set] as const;
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · torchdog`;
  }, [title]);
}
