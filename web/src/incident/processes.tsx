// The processes of an incident: their tree, their ranks and their GPUs.
import type { Collective, IncidentView, Process } from "../api/schema";
import { basename, bytes, duration, groupBy, plural, printable } from "../lib/format";
import { Card, Facts, Fold, Scroller, Table, useFirst } from "../ui/layout";
import { Frames, Gaps, Waves } from "./stack";
import { activity, processesOf, ranksOf, shortFunction } from "./threads";

function ProcessRow({
  view,
  process,
  depth,
}: {
  view: IncidentView;
  process: Process;
  depth: number;
}) {
  const { pid, command = [], threads = [], rank } = process;
  const chain = view.incident?.chain ?? [];
  return (
    <li style={{ marginLeft: `${Math.min(depth, 8) * 20}px` }} class={depth > 0 ? "child" : ""}>
      <div class="line">
        <strong>{pid}</strong>
        {rank !== undefined && <span class="tag">rank {rank}</span>}
        <code class="hint" title={command.join(" ")}>
          {printable([basename(command[0] ?? ""), ...command.slice(1)].join(" "))}
        </code>
        <span class="muted">
          {plural(threads.length, "thread")} · {bytes(process.resident_bytes ?? 0)} ·{" "}
          {duration(process.cpu_s ?? 0)} CPU
        </span>
      </div>
      {chain.map(
        (link, at) =>
          link.pid === pid && (
            <p key={at} class={at === chain.length - 1 ? "wait last" : "wait"}>
              <span class="step">{at + 1}</span>
              {link.tid === pid ? "Its main thread" : `Thread ${link.tid ?? ""}`} {link.doing}
            </p>
          ),
      )}
      {pid !== view.incident?.pid && <Gaps of={process.gaps} />}
    </li>
  );
}

export function ProcessTree({ view }: { view: IncidentView }) {
  const children = groupBy(processesOf(view), ({ parent }) => String(parent));
  const pids = new Set(processesOf(view).map(({ pid }) => pid));
  const walk = (process: Process, depth: number): { process: Process; depth: number }[] =>
    pids.delete(process.pid)
      ? [
          { process, depth },
          ...(children.get(String(process.pid)) ?? []).flatMap((child) => walk(child, depth + 1)),
        ]
      : [];
  // Parents come before their children, so whatever is left at its turn is a root.
  const rows = processesOf(view).flatMap((process) => walk(process, 0));
  const [shown, more] = useFirst(rows, 12);
  if (!rows[0]?.process.pid) return null;
  const waits = (view.incident?.chain?.length ?? 0) > 1;
  return (
    <Card title="Processes" note={waits ? "and the chain of waits" : undefined} flush>
      <ul class="tree">
        {shown.map((row) => (
          <ProcessRow key={row.process.pid} view={view} {...row} />
        ))}
      </ul>
      {more}
    </Card>
  );
}

/** A rank is at its first collective that is not completed, or else past its last. */
function positions(collectives: Collective[]) {
  return [...groupBy(collectives, ({ rank = 0 }) => String(rank)).values()].map(
    (ofRank) => ofRank.find(({ state }) => state !== "completed") ?? ofRank.at(-1) ?? ofRank[0],
  );
}

export function Ranks({ view }: { view: IncidentView }) {
  const groups = ranksOf(view);
  const recorded = positions(view.incident?.snapshot?.collectives ?? []);
  if (groups.length + recorded.length === 0) return null;
  return (
    <Card title="Ranks" note="the odd one out comes first" flush>
      <Scroller>
        <div class="ranks">
          {groups.map((group, at) => (
            <div key={at}>
              <p class="band">
                <strong>
                  {group.length > 1 ? "Ranks" : "Rank"}{" "}
                  {group.map(({ process }) => process.rank).join(", ")}
                </strong>{" "}
                {activity(group[0])}
              </p>
              <Frames frames={group[0].frames} />
            </div>
          ))}
        </div>
      </Scroller>
      {recorded.length > 0 && (
        <Table heads={["Rank", "Flight recorder", "Group", "Sizes", "State"]}>
          {recorded.map(({ rank = 0, name, sequence = 0, group, sizes, state }) => (
            <tr key={rank}>
              <td>{rank}</td>
              <td class="mono">
                {name} #{sequence}
              </td>
              <td>{group}</td>
              <td class="mono">{sizes}</td>
              <td>{state}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

export function Gpus({ view }: { view: IncidentView }) {
  const users = processesOf(view).flatMap(({ pid, gpu }) => (gpu ? [{ pid, gpu }] : []));
  if (users.length === 0) return null;
  return (
    <Card title="GPU state" flush>
      {users.map(({ pid, gpu }) => (
        <Fold
          key={pid}
          summary={
            <>
              <strong>Process {pid}</strong> <span class="muted">{gpu.status}</span>
            </>
          }
        >
          <Waves gpu={gpu} />
          <div class="padded">
            <Facts
              of={[
                ...(gpu.agents ?? []).map(({ id = "", name, arch, location }): [string, string] => [
                  `Device ${id}`,
                  [name, arch, location].filter(Boolean).join(" · "),
                ]),
                ...(gpu.queues ?? []).map(
                  ({ id = "", type = "", read = 0, write }): [string, string] => [
                    `Queue ${id}`,
                    write === undefined
                      ? type
                      : `${type}, ${plural(Math.max(write - read, 0), "packet")} pending`,
                  ],
                ),
                ...(gpu.dispatches ?? []).map(
                  ({ id = "", kernel = "", grid = "?", workgroup = "?" }): [string, string] => [
                    `Launch ${id}`,
                    `${shortFunction(kernel)}, grid ${grid}, group ${workgroup}`,
                  ],
                ),
              ]}
            />
          </div>
        </Fold>
      ))}
    </Card>
  );
}
