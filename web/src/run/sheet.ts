// A cell's results, unpacked from their columns.
import type { Incident, Sheet } from "../api/schema";
import { naturally } from "../lib/format";
import { type Outcome, OUTCOMES, WORST_FIRST } from "../lib/marks";

export interface Test {
  id: string;
  /** Its id and message, in lower case. */
  searched: string;
  outcome: Outcome;
  seconds: number;
  message: string;
}

export interface Try {
  id: string;
  outcome: Outcome;
  seconds: number;
  ended: number;
}

/** One worker's attempts, in order. */
export interface Lane {
  runner: string;
  session: number;
  worker: number;
  tries: Try[];
}

export interface Results {
  tests: Test[];
  lanes: Lane[];
}

function unpackOne(sheet: Sheet, tests: Test[], lanes: Map<string, Lane>) {
  const own = sheet.lanes.map((lane) => {
    const key = `${lane.session} ${lane.worker}`;
    if (!lanes.has(key)) lanes.set(key, { ...lane, tries: [] });
    return lanes.get(key);
  });
  const first = tests.length;
  let id = "";
  for (const [row, rest] of sheet.rests.entries()) {
    id = id.slice(0, sheet.shared[row]) + rest;
    const outcome = sheet.outcomes[row] ?? "not_run";
    const seconds = sheet.durations_s[row] ?? 0;
    const message = sheet.messages[(sheet.message_numbers[row] ?? 0) - 1] ?? "";
    tests.push({ id, searched: `${id} ${message}`.toLowerCase(), outcome, seconds, message });
    const ended = sheet.ended_s[row] ?? 0;
    own[(sheet.lane_numbers[row] ?? 0) - 1]?.tries.push({ id, outcome, seconds, ended });
  }
  for (const { row, lane, outcome, duration_s: seconds, ended_s: ended } of sheet.earlier) {
    own[lane - 1]?.tries.push({ id: tests[first + row]?.id ?? "", outcome, seconds, ended });
  }
}

export function unpack(sheets: Sheet[]): Results {
  const tests: Test[] = [];
  const byKey = new Map<string, Lane>();
  for (const sheet of sheets) unpackOne(sheet, tests, byKey);
  const lanes = [...byKey.values()];
  for (const lane of lanes) lane.tries.sort((a, b) => a.ended - b.ended);
  lanes.sort(
    (a, b) => naturally(a.runner, b.runner) || a.session - b.session || a.worker - b.worker,
  );
  return { tests, lanes };
}

const RANKS = new Map(WORST_FIRST.map((outcome, at) => [outcome, at]));
const ORDERS = new Map<string, (a: Test, b: Test) => number>([
  ["outcome", (a, b) => (RANKS.get(a.outcome) ?? 0) - (RANKS.get(b.outcome) ?? 0)],
  ["name", (a, b) => (a.id < b.id ? -1 : 1)],
  ["duration", (a, b) => b.seconds - a.seconds],
]);

export const sorted = (tests: Test[], order: string) =>
  ORDERS.has(order) ? tests.toSorted(ORDERS.get(order)) : tests;

/** Each word of `text` must be in the id or the message, in any letter case. */
export function matching(tests: Test[], text: string, outcome: string) {
  let found = outcome ? tests.filter((test) => test.outcome === outcome) : tests;
  for (const word of text.toLowerCase().match(/\S+/g) ?? []) {
    found = found.filter(({ searched }) => searched.includes(word));
  }
  return found;
}

/** What the incident's process ran before it, the latest first. */
export function testsBefore({ lanes }: Results, incident: Incident, runner?: string): Try[] {
  for (const lane of lanes) {
    if (lane.worker !== (incident.worker ?? 0) || (runner && lane.runner !== runner)) continue;
    const end = lane.tries.findIndex(({ id }) => id === incident.after_test) + 1;
    if (end === 0) continue;
    const before = lane.tries.slice(0, end).slice(-8);
    const death = before.findLastIndex(({ outcome }) =>
      ["hang", "crash"].includes(OUTCOMES[outcome]),
    );
    return before.slice(death + 1).reverse();
  }
  return [];
}
