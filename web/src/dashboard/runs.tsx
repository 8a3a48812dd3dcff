import { useGet, useList } from "../api/load";
import type { Run } from "../api/schema";
import { number, sum } from "../lib/format";
import { describeCounts, tallies } from "../lib/marks";
import { useParam, useTitle } from "../lib/route";
import { Badges, CountsBar } from "../run/overview";
import { Choice } from "../ui/controls";
import { Card, Empty, Heading, Table } from "../ui/layout";
import { When } from "../ui/text";
import { links } from "./links";
import { Loaded, More } from "./loaded";
import { NoRuns } from "./matrix";

export function RunsInProgress() {
  const runs = useGet("/api/v1/runs", { unfinished: true, limit: 8 }, { every: () => 5 }).data
    ?.runs;
  if (!runs?.length) return null;
  return (
    <Card title="In progress" flush>
      <ul class="rows">
        {runs.map((run) => (
          <li key={run.key} class="stacked">
            <p class="line">
              <Badges of={tallies(run).slice(0, 1)} />
              <a class="plain covering title" href={links.run(run.key)}>
                {run.key}
              </a>
            </p>
            <CountsBar counts={run.counts} />
            <p class="muted">{describeCounts(run.counts)}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}

const RunRow = ({ run }: { run: Run }) => (
  <tr>
    <td class="wraps">
      <a class="title" href={links.run(run.key)} data-row>
        {run.key}
      </a>
    </td>
    <td>
      <span class="line">
        <Badges of={tallies(run)} />
      </span>
    </td>
    <td class="quarter">
      <CountsBar counts={run.counts} />
    </td>
    <td class="right">{number(sum(Object.values(run.counts)))}</td>
    <td class="right">{number(run.cells.length)}</td>
    <td class="right">{number(run.incident_count)}</td>
    <td class="right muted">
      <When at={run.created_at} />
    </td>
  </tr>
);

export function RunsPage() {
  const unfinished = useParam("state")[0] === "unfinished";
  const list = useList("/api/v1/runs", { unfinished, limit: 50 }, () => 5);
  useTitle("Runs");
  return (
    <>
      <Heading title="Runs" />
      <Card
        title="Newest first"
        flush
        tools={
          <Choice
            label="State"
            param="state"
            options={[
              ["", "Any state"],
              ["unfinished", "In progress"],
            ]}
          />
        }
      >
        <Loaded of={list}>
          {(pages) => {
            const runs = pages.flatMap((page) => page.runs);
            if (runs.length === 0)
              return unfinished ? <Empty title="Every run has finished" /> : <NoRuns />;
            return (
              <Table
                narrow="two-columns"
                heads={[
                  "Run",
                  "State",
                  "Outcomes",
                  "#Tests",
                  "#Variants",
                  "#Incidents",
                  "#Received",
                ]}
              >
                {runs.map((run) => (
                  <RunRow key={run.key} run={run} />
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
