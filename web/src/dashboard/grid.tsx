// Machines against torch releases.
import type { ComponentChildren } from "preact";

import type { Cell } from "../api/schema";
import { type Counts, groupBy, type Labels, naturally, number, release } from "../lib/format";
import { describeCounts, type Mark, MARKS, tallies } from "../lib/marks";
import { Icon } from "../ui/icon";
import { Scroller } from "../ui/layout";
import { variantName } from "../ui/text";
import { links } from "./links";

export const CELL_MARKS: Mark[] = [
  "passed",
  "excused",
  "failed",
  "hang",
  "crash",
  "incomplete",
  "running",
  "not_run",
];

/** Until a runner has begun a cell, it has only what its matrix asked for. */
export const labelsOf = (cell: Cell): Labels => ({ ...cell.wanted, ...cell.labels });

/** What tells apart those of `all` that share a machine and a torch release. */
export function namer(all: Labels[]) {
  const keys = new Set<string>();
  for (const [first, ...rest] of groupBy(all, variantName).values()) {
    for (const labels of rest) {
      for (const key of Object.keys({ ...first, ...labels })) {
        if (labels[key] !== first[key]) keys.add(key);
      }
    }
  }
  if (keys.has("rocm")) keys.delete("torch");
  return (labels: Labels) => [...keys].flatMap((key) => labels[key] ?? []).join(" · ");
}

/** A variant through the nightlies. */
export function lineOf(labels: Labels): Labels {
  const kept = Object.entries(labels).filter(([key]) => !["rocm", "cuda", "runner"].includes(key));
  return { ...Object.fromEntries(kept), torch: release(labels.torch) };
}

export const machineOf = ({ arch, os }: Labels) =>
  [arch, os].filter(Boolean).join(" ") || "any machine";

export const Machine = ({ labels: { arch, os } }: { labels: Labels }) => (
  <>
    {arch ?? (os ? "" : "any machine")} <span class="muted">{os}</span>
  </>
);

export const NotRun = ({ shape }: { shape: "tile" | "square" }) => (
  <span class={`${shape} not_run`} role="img" aria-label={MARKS.not_run} title={MARKS.not_run}>
    <Icon name="not_run" />
  </span>
);

interface GridProps<T> {
  items: T[];
  labels: (item: T) => Labels;
  draw: (item: T, name: string) => ComponentChildren;
}

export function Grid<T>({ items, labels, draw }: GridProps<T>) {
  const torchOf = (item: T) => release(labels(item).torch);
  const columns = [...new Set(items.map(torchOf))].sort(naturally);
  const rows = [...groupBy(items, (item) => machineOf(labels(item)))].sort(([a], [b]) =>
    naturally(a, b),
  );
  const name = namer(items.map(labels));
  return (
    <Scroller>
      <table class="grid">
        <thead>
          <tr>
            <th>torch</th>
            {columns.map((torch) => (
              <th key={torch}>{torch || "none"}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([machine, row]) => (
            <tr key={machine}>
              <th scope="row">
                <Machine labels={labels(row[0])} />
              </th>
              {columns.map((torch) => {
                const here = row.filter((item) => torchOf(item) === torch);
                return (
                  <td key={torch}>
                    {here.map((item) => draw(item, name(labels(item))))}
                    {here.length === 0 && <NotRun shape="tile" />}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

export interface Placed {
  run: string;
  cell: Cell;
  incidents: Counts;
}

function describe({ cell, incidents }: Placed) {
  const marks = tallies(cell, incidents).map(({ mark }) => MARKS[mark]);
  const text = `${variantName(labelsOf(cell))}: ${marks.join(", ")}. ${describeCounts(cell.counts)}`;
  return cell.reason ? `${text}. ${cell.reason}` : text;
}

export function Square({ of }: { of: Placed }) {
  const [{ mark }] = tallies(of.cell, of.incidents);
  return (
    <a
      class={`square ${mark}`}
      href={links.run(of.run, of.cell.id)}
      aria-label={describe(of)}
      title={describe(of)}
    >
      <Icon name={mark} />
    </a>
  );
}

function Tile({ of, name, wordy }: { of: Placed; name: string; wordy?: boolean }) {
  const found = tallies(of.cell, of.incidents);
  return (
    <a class={`tile ${found[0].mark}`} href={links.run(of.run, of.cell.id)} title={describe(of)}>
      <span class="line">
        {found.slice(0, wordy ? undefined : 1).map(({ mark, count }) => (
          <span key={mark} class={`state ${mark}`}>
            <Icon name={mark} />
            <span class={wordy ? "" : "unseen"}>{MARKS[mark]}</span>
            {!wordy && count && number(count)}
          </span>
        ))}
      </span>
      {name && <small>{name}</small>}
      <small class={wordy ? "" : "unseen"}>{describeCounts(of.cell.counts)}</small>
    </a>
  );
}

export const CellGrid = ({ of, wordy }: { of: Placed[]; wordy?: boolean }) => (
  <div class={wordy ? "wordy" : ""}>
    <Grid
      items={of}
      labels={({ cell }) => labelsOf(cell)}
      draw={(placed, name) => <Tile key={placed.cell.id} of={placed} name={name} wordy={wordy} />}
    />
  </div>
);
