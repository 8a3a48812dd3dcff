// The few states that the pages tell apart. Each has a shape and a word, as well as a colour.
import type { Cell, Incident, Result } from "../api/schema";
import { type Counts, number, sum, words } from "./format";

export type Outcome = Result["outcome"];
export type Kind = NonNullable<Incident["kind"]>;

export const MARKS = {
  hang: "Hang",
  crash: "Crash",
  failed: "Failure",
  incomplete: "Incomplete",
  flaky: "Flaky",
  excused: "Muted",
  running: "Running",
  waiting: "Waiting",
  not_run: "Not run",
  passed: "Passed",
  skipped: "Skipped",
};
export type Mark = keyof typeof MARKS;

/** The worst first. */
export const OUTCOMES: Record<Outcome, Mark> = {
  hung: "hang",
  timed_out: "hang",
  crashed: "crash",
  failed: "failed",
  error: "failed",
  flaky: "flaky",
  not_run: "not_run",
  unspecified: "not_run",
  passed: "passed",
  xpassed: "passed",
  xfailed: "skipped",
  skipped: "skipped",
};
export const WORST_FIRST = Object.keys(OUTCOMES) as Outcome[];
export const isBad = (outcome: Outcome) => ["hang", "crash", "failed"].includes(OUTCOMES[outcome]);

const KINDS = new Map<string, Mark>([
  ["hang", "hang"],
  ["timeout", "hang"],
  ["crash", "crash"],
  ["gpu_fault", "crash"],
  ["infra", "incomplete"],
]);
export const markOfKind = (kind = "") => KINDS.get(kind) ?? "failed";

export const countsInOrder = (counts: Counts) =>
  WORST_FIRST.map((outcome) => ({ outcome, count: counts[outcome] ?? 0 })).filter(
    ({ count }) => count > 0,
  );

export const describeCounts = (counts: Counts) =>
  countsInOrder(counts)
    .map(({ outcome, count }) => `${number(count)} ${words(outcome)}`)
    .join(", ") || "no tests";

export interface Tally {
  mark: Mark;
  count?: number;
}

/** All that is wrong with a cell or a run, the worst first. `incidents` is by kind. */
export function tallies(
  { state, status, counts }: Pick<Cell, "state" | "status" | "counts">,
  incidents: Counts = {},
): [Tally, ...Tally[]] {
  const found: Tally[] = [];
  for (const mark of ["hang", "crash", "failed"] as const) {
    // An incident outside any test, or in one that then passed, is in no count of outcomes.
    const tests = countsInOrder(counts).filter(({ outcome }) => OUTCOMES[outcome] === mark);
    const others = Object.entries(incidents).filter(([kind]) => markOfKind(kind) === mark);
    const count = sum(tests.map((test) => test.count)) || sum(others.map(([, times]) => times));
    if (count > 0) found.push({ mark, count });
  }
  // It is green only because they are quarantined or allowed.
  if (status === 0 && found.length > 0)
    return [{ mark: "excused", count: sum(found.map(({ count = 0 }) => count)) }];
  if (status === 0) return [{ mark: "passed" }];
  if (state !== "finished") return [{ mark: state === "running" ? state : "waiting" }, ...found];
  if (status !== 1) found.push({ mark: "incomplete" });
  const [first = { mark: "failed" }, ...rest] = found;
  return [first, ...rest];
}

export function countKinds(incidents: { kind?: Kind }[]) {
  const counts: Counts = {};
  for (const { kind = "unspecified" } of incidents) counts[kind] = (counts[kind] ?? 0) + 1;
  return counts;
}
