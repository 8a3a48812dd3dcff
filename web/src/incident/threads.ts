// Which threads to show, in what order, and which of their frames.
import type { Frame, IncidentView, IncidentViewThread, Process, Thread } from "../api/schema";
import { basename, groupBy } from "../lib/format";

export interface WeighedFrame {
  frame: Frame;
  weight: IncidentViewThread["weights"][number];
}

export interface Stack {
  process: Process;
  thread: Thread;
  frames: WeighedFrame[];
  resting: boolean;
}

/** Threads that are at the same place. */
export type Group = [Stack, ...Stack[]];

export const processesOf = (view: IncidentView) => view.incident?.snapshot?.processes ?? [];

export function stacksOf(view: IncidentView): Stack[] {
  const seen = new Map(view.threads.map((thread) => [thread.tid, thread]));
  return processesOf(view).flatMap((process) =>
    (process.threads ?? []).map((thread) => {
      const { weights = [], resting = false } = seen.get(thread.tid ?? 0) ?? {};
      const frames = (thread.frames ?? []).map((frame, at) => ({
        frame,
        weight: weights[at] ?? "minor",
      }));
      return { process, thread, frames, resting };
    }),
  );
}

/** A stack that is all noise is shown whole, since that is all there is to see. */
export function withoutNoise(frames: WeighedFrame[]) {
  const kept = frames.filter(({ weight }) => weight !== "noise");
  return kept.length > 0 ? kept : frames;
}

export function activity({ process, thread }: Stack) {
  if (process.fault && process.fault.tid === thread.tid)
    return `got ${process.fault.signal ?? "a signal"}`;
  return [thread.state, thread.wait?.call].filter(Boolean).join(" in ");
}

function fold(stacks: Stack[]): Group[] {
  const place = (stack: Stack) =>
    JSON.stringify([
      activity(stack),
      withoutNoise(stack.frames).map(({ frame }) => [frame.function, frame.file, frame.line]),
    ]);
  return [...groupBy(stacks, place).values()];
}

/** The stuck thread, those that wait for it from the nearest on, and the rest with idle ones last. */
export function arrange(view: IncidentView) {
  const stacks = stacksOf(view);
  const find = (tid?: number) => stacks.filter(({ thread }) => thread.tid === tid);
  const [stuck] = find(view.incident?.tid ?? -1);
  const waiting = (view.incident?.chain ?? [])
    .flatMap(({ tid }) => find(tid))
    .filter((stack) => stack !== stuck)
    .reverse();
  const others = fold(stacks.filter((stack) => stack !== stuck && !waiting.includes(stack)));
  return { stuck, waiting, others: others.sort(([a], [b]) => +a.resting - +b.resting) };
}

/** The ranks' main threads. The smallest group comes first, as it is usually the one at fault. */
export function ranksOf(view: IncidentView) {
  const mains = stacksOf(view).filter(
    ({ process, thread }) => process.rank !== undefined && thread === process.threads?.[0],
  );
  return mains.length > 1 ? fold(mains).sort((a, b) => a.length - b.length) : [];
}

/** A kernel's template arguments run to thousands of characters. */
export function shortFunction(name: string) {
  if (name.length <= 70) return name;
  let depth = 0;
  let short = "";
  for (const c of name) {
    if (c === ">" && depth > 0) depth--;
    if (depth === 0) short += c === "<" ? "<…" : c;
    if (c === "<") depth++;
  }
  return depth === 0 ? short : name;
}

export function shortPlace({ kind, file, line = 0, module = "", offset }: Frame) {
  if (kind === "python" && file) {
    const inLibrary = /^.*(?:-packages|\/lib\/python3\.\w+)[/\\](.*)$/s.exec(file)?.[1];
    return `${inLibrary ?? file.split(/[/\\]/).slice(-2).join("/")}:${line}`;
  }
  return (
    [basename(module), file && `${basename(file)}:${line}`].filter(Boolean).join(" ") || offset
  );
}

export const fullPlace = ({ file, line = 0, module, offset }: Frame) =>
  [[module, offset].filter(Boolean).join("+"), file && `${file}:${line}`].filter(Boolean).join(" ");
