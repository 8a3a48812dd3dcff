// One test, across nightlies and variants.
import { useState } from "preact/hooks";

import { getPages } from "../api/client";
import { useGet, useLoad } from "../api/load";
import type { Result } from "../api/schema";
import {
  duration,
  groupBy,
  highest,
  naturally,
  number,
  printable,
  splitTest,
  words,
} from "../lib/format";
import { isBad, OUTCOMES, WORST_FIRST } from "../lib/marks";
import { useParam, useTitle } from "../lib/route";
import { Icon, KindBadge, Legend, OutcomeText } from "../ui/icon";
import { Card, Heading, Scroller, Table, useFirst } from "../ui/layout";
import { TestName, variantName } from "../ui/text";
import { lineOf, namer, NotRun } from "./grid";
import { headlineOf } from "./headline";
import { links } from "./links";
import { Loaded } from "./loaded";
import { ProblemTags } from "./problems";
import { QuarantineDialog } from "./quarantine_form";

const MOST_COLUMNS = 30;
const columnOf = ({ labels, run }: Result) => labels.rocm ?? run;

function median(results: Result[]) {
  const passes = results
    .filter(({ outcome }) => outcome === "passed")
    .map(({ duration_s }) => duration_s);
  return passes.sort((a, b) => a - b)[Math.floor(passes.length / 2)];
}

const worstOf = (results: Result[] = []) =>
  results.toSorted((a, b) => WORST_FIRST.indexOf(a.outcome) - WORST_FIRST.indexOf(b.outcome))[0];
const countBad = (results: Result[]) => results.filter(({ outcome }) => isBad(outcome)).length;

function Day({ result }: { result: Result | undefined }) {
  if (!result) return <NotRun shape="square" />;
  const { outcome, duration_s, run, cell, id } = result;
  const label = `${columnOf(result)}: ${words(outcome)}, ${duration(duration_s)}`;
  return (
    <a
      class={`square ${OUTCOMES[outcome]}`}
      href={links.run(run, cell, id)}
      aria-label={label}
      title={label}
    >
      <Icon name={OUTCOMES[outcome]} />
    </a>
  );
}

/** The usual duration is at most half-way up, so that only a real change stands out. */
function Durations({ days, usual = 0 }: { days: (Result | undefined)[]; usual?: number }) {
  const longest = highest(days.map((result) => result?.duration_s ?? 0));
  const points = days.flatMap((result, day) =>
    result && result.outcome !== "not_run"
      ? `${day},${22 - (result.duration_s / (Math.max(longest, 2 * usual) || 1)) * 20}`
      : [],
  );
  const label = `The longest took ${duration(longest)}`;
  return (
    <svg
      class="durations"
      viewBox={`-0.5 0 ${days.length} 24`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      <title>{label}</title>
      <polyline points={[points[0], ...points].join(" ")} />
    </svg>
  );
}

function Strip({ title, line, columns }: { title: string; line: Result[]; columns: string[] }) {
  const byColumn = groupBy(line, columnOf);
  const days = columns.map((column) => worstOf(byColumn.get(column)));
  const usual = median(line);
  const latest = line.findLast(({ outcome }) => outcome !== "not_run");
  return (
    <tr>
      <th scope="row">{title}</th>
      <td class="days">
        <div>
          {days.map((result, day) => (
            <Day key={day} result={result} />
          ))}
        </div>
      </td>
      <td class="right">
        {countBad(line)} <span class="muted">of {line.length}</span>
      </td>
      <td>
        <Durations days={days} usual={usual} />
      </td>
      <td class="right">{usual === undefined ? "–" : duration(usual)}</td>
      <td class="right">{latest ? duration(latest.duration_s) : "–"}</td>
    </tr>
  );
}

function Strips({ results }: { results: Result[] }) {
  const columns = [...new Set(results.map(columnOf))].slice(-MOST_COLUMNS);
  const lines = [...groupBy(results, ({ labels }) => JSON.stringify(lineOf(labels))).values()];
  const name = namer(lines.map(([{ labels }]) => lineOf(labels)));
  const rows = lines
    .map((line) => ({
      line,
      title: `${variantName(line[0].labels)} ${name(lineOf(line[0].labels))}`,
    }))
    .sort((a, b) => countBad(b.line) - countBad(a.line) || naturally(a.title, b.title));
  return (
    <Scroller>
      <table class="strips">
        <thead>
          <tr>
            <th>Variant</th>
            <th>
              <p class="axis">
                <span>{columns[0]}</span>
                <span>{columns.length > 1 && columns.at(-1)}</span>
              </p>
            </th>
            <th class="right">Bad</th>
            <th>Duration</th>
            <th class="right">Usual</th>
            <th class="right">Latest</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <Strip key={at} {...row} columns={columns} />
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

function History({ results }: { results: Result[] }) {
  const [shown, more] = useFirst(results.toReversed(), 12);
  return (
    <>
      <Card title="By nightly" note="the worst variants first" flush>
        <Strips results={results} />
        <div class="padded">
          <Legend marks={["passed", "flaky", "failed", "hang", "crash", "skipped", "not_run"]} />
        </div>
      </Card>
      <Card title="Results" note={number(results.length)} flush>
        <Table heads={["Outcome", "Run", "Variant", "Message", "#Duration"]}>
          {shown.map(({ id, outcome, run, cell, labels, message, duration_s }) => (
            <tr key={cell}>
              <td>
                <OutcomeText outcome={outcome} />
              </td>
              <td>
                <a href={links.run(run, cell, id)} data-row>
                  {run}
                </a>
              </td>
              <td>{variantName(labels)}</td>
              <td class="wraps muted">{printable(message ?? "")}</td>
              <td class="right">{duration(duration_s)}</td>
            </tr>
          ))}
        </Table>
        {more}
      </Card>
    </>
  );
}

function ItsProblems({ id }: { id: string }) {
  const found = useGet("/api/v1/problems", { search: id, limit: 20 }).data?.problems ?? [];
  const problems = found.filter(
    ({ tests, test_count }) => tests.includes(id) || test_count > tests.length,
  );
  if (problems.length === 0) return null;
  return (
    <Card title="Its problems" flush>
      <ul class="rows tight">
        {problems.map((problem) => (
          <li key={problem.id}>
            <KindBadge kind={problem.kind} />
            <a class="plain covering hint title" href={links.problem(problem.id)} data-row>
              {headlineOf(problem)}
            </a>
            <ProblemTags of={problem} />
          </li>
        ))}
      </ul>
    </Card>
  );
}

/** By ROCm version, which the server knows how to order, and then as they came. */
async function historyOf(test: string) {
  const [history, nightlies] = await Promise.all([
    getPages("/api/v1/history", { test, limit: 1000 }),
    getPages("/api/v1/nightlies", { limit: 1 }, 1),
  ]);
  const ages = new Map(nightlies.pages[0]?.versions.map((version, age) => [version, age]));
  const age = ({ labels }: Result) => ages.get(labels.rocm ?? "") ?? ages.size;
  return history.pages
    .flatMap((page) => page.results)
    .sort((a, b) => age(b) - age(a) || a.cell - b.cell);
}

export function TestPage() {
  const [id] = useParam("id");
  const [quarantining, quarantine] = useState(false);
  const load = useLoad(`history ${id}`, () => historyOf(id));
  useTitle(splitTest(id)[1] || "Test");
  return (
    <>
      <Heading
        above="Test"
        title={id ? <TestName id={id} /> : "No test is named"}
        tools={load.data && <button onClick={() => quarantine(true)}>Quarantine</button>}
      />
      {id && <ItsProblems id={id} />}
      <Loaded of={load}>{(results) => <History results={results} />}</Loaded>
      {quarantining && (
        <QuarantineDialog draft={{ tests: [id] }} onClose={() => quarantine(false)} />
      )}
    </>
  );
}
