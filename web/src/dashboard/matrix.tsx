// One nightly's cells, or many nightlies' side by side.
import { useGet, useList } from "../api/load";
import type { Nightly } from "../api/schema";
import { groupBy, type Labels, naturally } from "../lib/format";
import { href, hrefWith, useParam, useTitle } from "../lib/route";
import { Choice, Command } from "../ui/controls";
import { Legend } from "../ui/icon";
import { Card, Empty, Heading, Scroller, Tabs } from "../ui/layout";
import { When } from "../ui/text";
import {
  CELL_MARKS,
  CellGrid,
  lineOf,
  Machine,
  machineOf,
  namer,
  NotRun,
  type Placed,
  Square,
} from "./grid";
import { Loaded, More } from "./loaded";

// In the query, where an empty value would mean the latest.
const NO_ROCM = "none";
const FILTERS = ["arch", "os", "suite"];

const nameOf = (rocm: string) => (rocm ? `ROCm ${rocm}` : "Without ROCm");
const hrefOfNightly = (rocm: string) => href("/matrix", { rocm: rocm || NO_ROCM });
const placed = ({ tiles }: Nightly) =>
  tiles.flatMap(({ cell, ...rest }) => (cell ? [{ cell, ...rest }] : []));
const startOf = ({ tiles }: Nightly) => Math.max(...tiles.map(({ started_at }) => started_at));

export const NoRuns = () => (
  <Empty title="No run has been sent yet">
    <p>
      Give torchdog this server's gRPC address, whose port is 7878 unless it was changed. Results
      appear here as they happen.
    </p>
    <Command text={`torchdog run --server ${location.hostname}:7878 --run first -- test/`} />
  </Empty>
);

export function LatestNightly() {
  const load = useGet("/api/v1/nightlies", { limit: 1 }, { every: () => 15 });
  const [nightly] = load.data?.nightlies ?? [];
  return (
    <Card
      title={nightly ? nameOf(nightly.rocm) : "Latest nightly"}
      note={nightly && <When at={startOf(nightly)} />}
      tools={nightly && <a href="/matrix?view=history">All nightlies</a>}
    >
      <Loaded of={load}>
        {() =>
          nightly ? (
            <>
              <CellGrid of={placed(nightly)} />
              <Legend marks={CELL_MARKS} />
            </>
          ) : (
            <p class="muted">Each architecture's and torch version's result will be here.</p>
          )
        }
      </Loaded>
    </Card>
  );
}

function OneNightly() {
  const [rocm] = useParam("rocm");
  const from = rocm === NO_ROCM ? "" : rocm;
  const load = useGet(
    "/api/v1/nightlies",
    { limit: 1, from: rocm ? from : undefined },
    { every: () => 10, keep: true },
  );
  return (
    <Loaded of={load}>
      {({ nightlies: [nightly], versions }) => {
        if (versions.length === 0) return <NoRuns />;
        if (!nightly) return <Empty title={`No run has had ${nameOf(from)}`} />;
        const at = versions.indexOf(nightly.rocm);
        const step = (to: string | undefined, name: string) =>
          to !== undefined && (
            <a class="button" href={hrefOfNightly(to)}>
              {name}
            </a>
          );
        const options = versions.map((version): [string, string] => [
          version || NO_ROCM,
          nameOf(version),
        ]);
        return (
          <Card
            title={nameOf(nightly.rocm)}
            note={<When at={startOf(nightly)} />}
            tools={
              <>
                {step(versions[at + 1], "Earlier")}
                {step(versions[at - 1], "Later")}
                <Choice label="Nightly" param="rocm" options={[["", "The latest"], ...options]} />
              </>
            }
          >
            <CellGrid of={placed(nightly)} wordy />
            <Legend marks={CELL_MARKS} />
          </Card>
        );
      }}
    </Loaded>
  );
}

function History({
  nightlies,
  wanted,
}: {
  nightlies: Nightly[];
  wanted: (labels: Labels) => boolean;
}) {
  const keyOf = ({ cell }: Placed) => JSON.stringify(lineOf(cell.labels));
  const lines = [...groupBy(nightlies.flatMap(placed), keyOf)]
    .map(([key, [{ cell }]]) => ({ key, labels: lineOf(cell.labels) }))
    .filter(({ labels }) => wanted(labels));
  const name = namer(lines.map(({ labels }) => labels));
  const title = (labels: Labels) =>
    [labels.torch, name(labels)].filter(Boolean).join(" · ") || "none";
  lines.sort(
    (a, b) =>
      naturally(machineOf(a.labels), machineOf(b.labels)) ||
      naturally(title(a.labels), title(b.labels)),
  );
  const machines = [...groupBy(lines, ({ labels }) => machineOf(labels))];
  const edges = new Set(machines.map(([, [first]]) => first));
  if (lines.length === 0) return <Empty title="No variant matches" />;
  return (
    <Scroller>
      <table class="history">
        <thead>
          <tr>
            <th rowSpan={2}>ROCm</th>
            {machines.map(([machine, group]) => (
              <th key={machine} class="edge" colSpan={group.length}>
                <Machine labels={group[0].labels} />
              </th>
            ))}
          </tr>
          <tr>
            {lines.map((line) => (
              <th key={line.key} class={edges.has(line) ? "edge" : ""}>
                {title(line.labels)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {nightlies.map((nightly) => {
            const byLine = groupBy(placed(nightly), keyOf);
            return (
              <tr key={nightly.rocm}>
                <th scope="row">
                  <a class="mono" href={hrefOfNightly(nightly.rocm)} data-row>
                    {nightly.rocm || "none"}
                  </a>
                </th>
                {lines.map((line) => (
                  <td key={line.key} class={edges.has(line) ? "edge" : ""}>
                    {byLine.get(line.key)?.map((one) => <Square key={one.cell.id} of={one} />) ?? (
                      <NotRun shape="square" />
                    )}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </Scroller>
  );
}

function ManyNightlies() {
  const list = useList("/api/v1/nightlies", { limit: 30 }, () => 30);
  const chosen: Labels = {
    arch: useParam("arch")[0],
    os: useParam("os")[0],
    suite: useParam("suite")[0],
  };
  const wanted = (labels: Labels) =>
    FILTERS.every((key) => !chosen[key] || labels[key] === chosen[key]);
  return (
    <Loaded of={list}>
      {(pages) => {
        const nightlies = pages.flatMap((page) => page.nightlies);
        if (nightlies.length === 0) return <NoRuns />;
        const filters = FILTERS.map((key) => {
          const values = new Set(
            nightlies.flatMap(placed).flatMap(({ cell }) => cell.labels[key] ?? []),
          );
          const options = [...values]
            .sort(naturally)
            .map((value): [string, string] => [value, value]);
          return (
            values.size > 1 && (
              <Choice
                key={key}
                label={key}
                param={key}
                options={[["", `Any ${key}`], ...options]}
              />
            )
          );
        });
        return (
          <Card title="Nightlies" note="by machine and torch release" tools={filters} flush>
            <History nightlies={nightlies} wanted={wanted} />
            <More show={list.showMore} />
            <div class="padded">
              <Legend marks={CELL_MARKS} />
            </div>
          </Card>
        );
      }}
    </Loaded>
  );
}

export function MatrixPage() {
  const many = useParam("view")[0] === "history";
  useTitle("Matrix");
  return (
    <>
      <Heading title="Matrix" />
      <Tabs
        label="Matrix"
        tabs={[
          { name: "One nightly", href: hrefWith({ view: null }), current: !many },
          { name: "Across nightlies", href: hrefWith({ view: "history" }), current: many },
        ]}
      />
      {many ? <ManyNightlies /> : <OneNightly />}
    </>
  );
}
