// Turns any number of attempts into the few hundred bars that a screen can show.
import { fileOfTest, groupBy, highest, sum } from "../lib/format";
import { type Mark, OUTCOMES } from "../lib/marks";
import type { Lane, Try } from "./sheet";

export interface Span {
  mark: Mark;
  start: number;
  end: number;
  first: Try;
  count: number;
}

const FINEST = 500;

function markOfTry({ outcome }: Try): Mark {
  const mark = OUTCOMES[outcome];
  return mark === "hang" || mark === "crash" || mark === "failed" ? mark : "passed";
}

const startOf = ({ tries: [first] }: Lane) => (first ? first.ended - first.seconds : 0);
const endOf = ({ tries }: Lane) => tries.at(-1)?.ended ?? 0;

export const lengthOf = (lanes: Lane[]) => highest(lanes.map(endOf));

export interface Slot extends Lane {
  workers: number[];
}

/** A worker that took over from one that died or retired goes on in its row. */
export function slotsOf(lanes: Lane[]) {
  const slots: Slot[] = [];
  for (const lane of lanes) {
    const free = slots.find(
      (slot) => slot.session === lane.session && endOf(slot) <= startOf(lane),
    );
    if (free) {
      free.workers.push(lane.worker);
      free.tries = free.tries.concat(lane.tries);
    } else {
      slots.push({ ...lane, workers: [lane.worker] });
    }
  }
  return slots;
}

const STEPS = [0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];

/** Round times for an axis, with room for the last one's label. */
export function ticksOf(length: number) {
  const step = STEPS.find((size) => size * 5 >= length) ?? length / 5;
  return [0, 1, 2, 3, 4].map((tick) => tick * step).filter((time) => time < length * 0.85);
}

/** Short neighbours of one mark share a bar, which ends with their file if it is wide enough. */
export function spansOf(tries: Try[], length: number) {
  const grain = length / FINEST;
  const spans: Span[] = [];
  const latest = new Map<Mark, Span>();
  for (const one of tries) {
    const mark = markOfTry(one);
    const start = Math.max(one.ended - one.seconds, 0);
    const open = latest.get(mark);
    const joins =
      open &&
      start - open.end < grain &&
      Math.max(one.seconds, open.first.seconds) < 8 * grain &&
      (open.end - open.start < 2 * grain || fileOfTest(open.first.id) === fileOfTest(one.id));
    if (joins) {
      open.end = one.ended;
      open.count++;
    } else {
      const span = { mark, start, end: one.ended, first: one, count: 1 };
      spans.push(span);
      latest.set(mark, span);
    }
  }
  return spans;
}

/** A row's time counts from its first attempt to its last. */
export function timeSpent(lanes: Lane[]) {
  const tries = lanes.flatMap((lane) => lane.tries);
  const total = (some: Try[] = []) => sum(some.map(({ seconds }) => seconds));
  const byMark = groupBy(tries, markOfTry);
  const alive = sum(lanes.map((lane) => endOf(lane) - startOf(lane)));
  return {
    marks: (["passed", "failed", "hang", "crash"] as const).map((mark) => ({
      mark,
      seconds: total(byMark.get(mark)),
    })),
    between: Math.max(alive - total(tries), 0),
    files: [...groupBy(tries, ({ id }) => fileOfTest(id))]
      .map(([file, some]) => ({ file, count: some.length, seconds: total(some) }))
      .sort((a, b) => b.seconds - a.seconds),
  };
}
