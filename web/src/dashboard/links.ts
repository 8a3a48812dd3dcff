import { href } from "../lib/route";

export const links = {
  problem: (id: number) => `/problems/${id}`,
  incident: (id: number) => `/incidents/${id}`,
  test: (id: string) => href("/test", { id }),
  /** With `test`, the cell's attempts at it are open. */
  run: (key: string, cell?: number, test?: string | null) =>
    href(`/runs/${encodeURIComponent(key)}`, { cell, test }),
};
