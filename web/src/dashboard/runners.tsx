// The standing agents.
import { useState } from "preact/hooks";

import { post } from "../api/client";
import { useAction, useGet, useList } from "../api/load";
import type { Runner } from "../api/schema";
import { capital, groupBy } from "../lib/format";
import type { Mark } from "../lib/marks";
import { useParam, useTitle } from "../lib/route";
import { Command, Filter } from "../ui/controls";
import { Badge } from "../ui/icon";
import { Card, Empty, Heading, Table } from "../ui/layout";
import { TestName, When } from "../ui/text";
import { Field, FormDialog } from "./form";
import { links } from "./links";
import { ActionError, Loaded, More } from "./loaded";

const DRAIN = "/api/v1/runners/{name}/drain";

/** Those that need someone come first. */
const CONDITIONS: Record<Runner["condition"], Mark> = {
  unhealthy: "failed",
  busy: "running",
  draining: "waiting",
  idle: "passed",
  drained: "skipped",
  offline: "not_run",
  unspecified: "not_run",
};
const rank = ({ condition }: Runner) => Object.keys(CONDITIONS).indexOf(condition);

function Work({ run, name, cell }: { run: string; name: string; cell: number | null }) {
  const { data } = useGet("/api/v1/runs/{key}/activity", { key: run }, { every: () => 3 });
  return (
    <>
      <a href={links.run(run, cell ?? undefined)}>{run}</a>
      {data?.work
        .filter(({ runner }) => runner === name)
        .map(({ worker, test, overdue }) => (
          <p key={worker}>
            <TestName id={test} /> {overdue && <span class="tag flaky">Overdue</span>}
          </p>
        ))}
    </>
  );
}

function Machine({ runner: { offer } }: { runner: Runner }) {
  const kinds = groupBy(offer?.gpus?.devices ?? [], ({ name, arch }) => name ?? arch ?? "GPU");
  return (
    <>
      {[offer?.labels.arch, offer?.labels.os].filter(Boolean).join(" · ")}
      <p class="muted">
        {[...kinds].map(([name, some]) => `${some.length} × ${name}`).join(", ") || "no GPU"}
      </p>
    </>
  );
}

function DrainButton({
  runner: { name, condition },
  changed,
}: {
  runner: Runner;
  changed: () => void;
}) {
  const [asking, ask] = useState(false);
  const { busy, error, run } = useAction();
  const close = () => {
    ask(false);
    changed();
  };
  if (condition === "drained" || condition === "draining") {
    return (
      <>
        <button
          disabled={busy}
          onClick={() => run(() => post(DRAIN, { name, undo: true }).then(changed))}
        >
          Resume
        </button>
        <ActionError error={error} />
      </>
    );
  }
  return (
    <>
      <button onClick={() => ask(true)}>Drain</button>
      {asking && (
        <FormDialog
          title={`Drain ${name}`}
          verb="Drain"
          onClose={close}
          submit={(value) => post(DRAIN, { name, reason: value("reason") })}
        >
          <p>It finishes the tests that it has begun, and takes no more.</p>
          <Field label="Reason" hint="optional">
            <input name="reason" />
          </Field>
        </FormDialog>
      )}
    </>
  );
}

const RunnerRow = ({ runner, changed }: { runner: Runner; changed: () => void }) => (
  <tr>
    <th scope="row">{runner.name}</th>
    <td>
      <Badge mark={CONDITIONS[runner.condition]}>{capital(runner.condition)}</Badge>{" "}
      <span class="muted">
        <When at={runner.changed_at} />
      </span>
    </td>
    <td class="wraps">
      {runner.run && <Work run={runner.run} name={runner.name} cell={runner.cell} />}
      <p>{runner.reason}</p>
    </td>
    <td>
      <Machine runner={runner} />
    </td>
    <td>
      {runner.offer?.suites.join(", ")}
      <p class="muted">
        {runner.offer?.environments
          .map(({ name, installs, labels }) =>
            installs ? "any torch" : labels.torch ? `torch ${labels.torch}` : name,
          )
          .join(", ")}
      </p>
    </td>
    <td class="right">
      <DrainButton runner={runner} changed={changed} />
    </td>
  </tr>
);

export function RunnersPage() {
  const list = useList("/api/v1/runners", { limit: 1000 }, () => 2);
  const text = useParam("q")[0].toLowerCase();
  const all = (list.data ?? []).flatMap((page) => page.runners).sort((a, b) => rank(a) - rank(b));
  const found = all.filter(({ name, condition, offer }) =>
    [name, condition, ...Object.values(offer?.labels ?? {})].join(" ").toLowerCase().includes(text),
  );
  const totals = [...groupBy(all, ({ condition }) => condition)].map(
    ([name, some]) => `${some.length} ${name}`,
  );
  useTitle("Runners");
  return (
    <>
      <Heading title="Runners" />
      <Card
        title="Standing agents"
        note={totals.join(", ")}
        flush
        tools={<Filter label="Filter by name or label" />}
      >
        <Loaded of={list}>
          {() => {
            if (all.length > 0 && found.length === 0) return <Empty title="No runner matches" />;
            return all.length === 0 ? (
              <Empty title="No agent has connected">
                <p>A standing agent waits on a runner for work that is submitted to this server.</p>
                <Command text="torchdog agent --config agent.yaml" />
              </Empty>
            ) : (
              <Table
                narrow="stacks"
                heads={["Runner", "Health", "Work", "Machine", "Offers", "#Action"]}
              >
                {found.map((runner) => (
                  <RunnerRow key={runner.name} runner={runner} changed={list.reload} />
                ))}
              </Table>
            );
          }}
        </Loaded>
        <More show={list.showMore} />
      </Card>
    </>
  );
}
