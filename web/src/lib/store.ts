import { useLayoutEffect, useState } from "preact/hooks";

/** A value that any component can watch. */
export function createStore<T>(initial: T) {
  let value = initial;
  const watchers = new Set<(value: T) => void>();
  return {
    get: () => value,
    set(next: T) {
      value = next;
      for (const watcher of watchers) watcher(next);
    },
    watch(watcher: (value: T) => void) {
      watchers.add(watcher);
      return () => void watchers.delete(watcher);
    },
  };
}

export function useStore<T>(store: ReturnType<typeof createStore<T>>) {
  const [, redraw] = useState(store.get());
  useLayoutEffect(() => store.watch(redraw), [store]);
  return store.get();
}
