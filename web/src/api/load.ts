// Keeps a component supplied with the server's answer.
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { type Fields, get, getPages, type Question, type Reply, urlOf } from "./client";

export interface Load<T> {
  data?: T;
  error?: Error;
  reload: () => void;
}

interface Options<T> {
  /** How many seconds after an answer to ask again, if ever. */
  every?: (data: T) => number | undefined;
  /** Keep the last answer on show while another question is asked, as when typing. */
  keep?: boolean;
}

// Going back shows a page at once, as it was, until a fresh answer comes.
const REMEMBERED = 24;
const remembered = new Map<string, unknown>();
const RETRY_S = 5;

function remember(key: string, data: unknown) {
  remembered.delete(key);
  remembered.set(key, data);
  for (const old of [...remembered.keys()].slice(0, -REMEMBERED)) remembered.delete(old);
}

/** `key` names the question, and is null while there is none. */
export function useLoad<T>(key: string | null, ask: () => Promise<T>, options: Options<T> = {}) {
  const [state, setState] = useState<{ key?: string; data?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  const latest = useRef({ ask, options });
  latest.current = { ask, options };

  useLayoutEffect(() => {
    if (key === null) return;
    let wanted = true;
    let timer: number | undefined;
    const later = (seconds: number | undefined, took = 0) => {
      if (seconds === undefined) return;
      // A large answer is asked for less often, and a hidden page asks for nothing.
      timer = window.setTimeout(
        () => (document.hidden ? later(1) : void refresh()),
        Math.max(seconds * 1000, took * 5),
      );
    };
    const refresh = async () => {
      const began = performance.now();
      try {
        const data = await latest.current.ask();
        if (!wanted) return;
        remember(key, data);
        setState({ key, data });
        later(latest.current.options.every?.(data), performance.now() - began);
      } catch (error) {
        if (!wanted) return;
        setState({ key, data: remembered.get(key) as T | undefined, error: error as Error });
        if (latest.current.options.every) later(RETRY_S);
      }
    };
    void refresh();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round]);

  const reload = () => setRound((count) => count + 1);
  if (state.key === key) return { data: state.data, error: state.error, reload } as Load<T>;
  const known = key === null ? undefined : (remembered.get(key) as T | undefined);
  return { data: known ?? (options.keep ? state.data : undefined), reload } as Load<T>;
}

export function useGet<Path extends Question>(
  route: Path,
  fields: Fields<Path> | null,
  options?: Options<Reply<Path>>,
) {
  return useLoad(fields && urlOf(route, fields), () => get(route, fields as Fields<Path>), options);
}

/** A list that grows by a page at each call of `showMore`. */
export function useList<Path extends Question>(
  route: Path,
  fields: Fields<Path>,
  every?: () => number | undefined,
  firstPages = 1,
) {
  const url = urlOf(route, fields);
  const [wanted, setWanted] = useState({ url, pages: firstPages });
  const pages = wanted.url === url ? wanted.pages : firstPages;
  const load = useLoad(`${url} ${pages}`, () => getPages(route, fields, pages), {
    every,
    // Otherwise one question's answer would stand under another.
    keep: "search" in fields || pages > firstPages,
  });
  return {
    ...load,
    data: load.data?.pages,
    showMore: load.data?.more ? () => setWanted({ url, pages: pages + 1 }) : undefined,
  };
}

/** Runs what a button does, and holds its progress and its error. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: Error }>({});
  const run = (action: () => Promise<unknown>) => {
    setState({ busy: true });
    action().then(
      () => setState({}),
      (error: unknown) => setState({ error: error as Error }),
    );
  };
  return { ...state, run };
}
