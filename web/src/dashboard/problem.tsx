// One problem: its stack, where and since when it occurs, and what has been done about it.
import { useGet } from "../api/load";
import type { Occurrence, Point, Problem, ProblemDetail, Standing } from "../api/schema";
import { StuckThread } from "../incident/stack";
import { capital, duration, number, plural, printable } from "../lib/format";
import { type Mark, markOfKind } from "../lib/marks";
import { useTitle } from "../lib/route";
import { Traceback } from "../run/attempts";
import { Command } from "../ui/controls";
import { Icon, KindBadge } from "../ui/icon";
import { Card, Facts, Heading, Table, useFirst } from "../ui/layout";
import { External, TestName, variantName, When } from "../ui/text";
import { Grid } from "./grid";
import { headlineOf } from "./headline";
import { links } from "./links";
import { Loaded } from "./loaded";
import { Notes, ProblemActions } from "./problem_actions";
import { ProblemTags, Trend } from "./problems";

interface Props {
  detail: ProblemDetail;
}

const PointLink = ({ at }: { at: Point | null }) =>
  at ? (
    <a class="mono" href={links.run(at.run, at.cell)}>
      {at.rocm ?? at.run}
    </a>
  ) : (
    <span class="muted">–</span>
  );

function LatestStack({ id }: { id: number }) {
  return (
    <Loaded of={useGet("/api/v1/incidents/{id}/view", { id })}>
      {(view) => <StuckThread view={view} link={links.incident(id)} />}
    </Loaded>
  );
}

function LatestFailure({ at, test, signature }: { at: Point; test: string; signature: string }) {
  const load = useGet("/api/v1/cells/{cell}/attempts", { cell: at.cell, test });
  return (
    <Card
      title="Latest failure"
      flush
      tools={<a href={links.run(at.run, at.cell, test)}>Open its attempts</a>}
    >
      <Loaded of={load}>
        {({ attempts }) => {
          const attempt = attempts.findLast((one) => one.signature === signature) ?? attempts[0];
          return attempt && <Traceback attempt={attempt} />;
        }}
      </Loaded>
    </Card>
  );
}

function Reproduce({ id }: { id: number }) {
  const command = useGet("/api/v1/incidents/{id}/view", { id }).data?.incident?.command;
  if (!command) return null;
  return (
    <Card title="Reproduce it">
      <Command text={command} />
    </Card>
  );
}

function Where({ detail, problem }: Props & { problem: Problem }) {
  const marks: Partial<Record<Standing["kind"], Mark>> = {
    affected: markOfKind(problem.kind),
    fixed: "passed",
    unaffected: "passed",
  };
  const draw = ({ kind, text }: Standing, name: string) => (
    <span key={name} class={`tile ${marks[kind] ?? "skipped"}`} title={text}>
      <span class={`state ${marks[kind] ?? "skipped"}`}>
        <Icon name={marks[kind] ?? "skipped"} />
        <span>{capital(kind)}</span>
      </span>
      {name && <small>{name}</small>}
      <small class={kind === "unaffected" ? "unseen" : ""}>{text}</small>
    </span>
  );
  return (
    <Card title="Where it occurs">
      {problem.separation && <p class="lead">{problem.separation}</p>}
      {detail.standings.length > 0 && (
        <div class="wordy">
          <Grid items={detail.standings} labels={({ line }) => line} draw={draw} />
        </div>
      )}
    </Card>
  );
}

function Changes({ detail: { changes, last_good, first_bad } }: Props) {
  const [shown, more] = useFirst(changes, 8);
  if (!last_good || !first_bad) return null;
  return (
    <Card
      title="What changed"
      flush
      note={
        <>
          from <PointLink at={last_good} /> to <PointLink at={first_bad} />
        </>
      }
    >
      {changes.length === 0 ? (
        <p class="padded muted">No package's version differs between the two.</p>
      ) : (
        <Table heads={["Package", "Last good", "First bad"]}>
          {shown.map(({ name, before, after }) => (
            <tr key={name} class="mono">
              <td>{name}</td>
              <td class="muted">{before ?? "not installed"}</td>
              <td>{after ?? "not installed"}</td>
            </tr>
          ))}
        </Table>
      )}
      {more}
    </Card>
  );
}

const TestLink = ({ id }: { id: string | null }) =>
  id ? (
    <a class="plain" href={links.test(id)}>
      <TestName id={id} />
    </a>
  ) : (
    <span class="muted">outside any test</span>
  );

function Cases({ detail: { cases, next } }: Props) {
  const [shown, more] = useFirst(cases, 6);
  if (cases.length === 0) return null;
  return (
    <Card
      title="Since when"
      note={`${number(cases.length)}${next ? "+" : ""} by test and variant`}
      flush
    >
      <Table heads={["Test", "Last good", "First bad", "Fixed", "#Bad runs"]}>
        {shown.map((one, at) => (
          <tr key={at}>
            <td class="wraps">
              <TestLink id={one.test ?? one.likely_test} />
              {!one.test && one.likely_test && <span class="tag">a guess</span>}
              <p class="muted">{variantName(one.line)}</p>
            </td>
            {[one.last_good, one.first_bad, one.fixed].map((point, column) => (
              <td key={column}>
                <PointLink at={point} />
              </td>
            ))}
            <td class="right">
              {one.bad_runs} <span class="muted">of {one.bad_runs + one.good_runs}</span>
            </td>
          </tr>
        ))}
      </Table>
      {more}
    </Card>
  );
}

function Occurrences({ of, total }: { of: Occurrence[]; total: number }) {
  const [shown, more] = useFirst(of, 8);
  return (
    <Card
      title="Occurrences"
      note={total > of.length ? `the newest ${of.length} of ${number(total)}` : total}
      flush
    >
      <Table heads={["When", "Test", "Nightly", "Runner"]}>
        {shown.map(
          ({ at, incident, test, labels }, row) =>
            at && (
              <tr key={row}>
                <td>
                  <a
                    href={incident ? links.incident(incident) : links.run(at.run, at.cell, test)}
                    data-row
                  >
                    <When at={at.started_at} />
                  </a>
                </td>
                <td class="wraps">
                  <TestLink id={test} />
                  <p class="muted">{variantName(labels)}</p>
                </td>
                <td>
                  <PointLink at={at} />
                </td>
                <td>
                  {at.job_url ? (
                    <External to={at.job_url}>{at.runner || "job"}</External>
                  ) : (
                    at.runner
                  )}
                </td>
              </tr>
            ),
        )}
      </Table>
      {more}
    </Card>
  );
}

function Summary({ detail, problem }: Props & { problem: Problem }) {
  const version = (rocm: string | null, torch: string | null) =>
    (rocm ?? torch) && <code>{rocm ? `ROCm ${rocm}` : `torch ${torch ?? ""}`}</code>;
  return (
    <Card title="Summary">
      <Trend days={problem.trend} />
      <p class="axis">
        <span>{problem.trend.length} days ago</span>
        <span>today</span>
      </p>
      <Facts
        of={[
          ["Issue", problem.issue && <External to={problem.issue} />],
          ["Last good", version(problem.last_good_rocm, problem.last_good_torch)],
          ["First bad", version(problem.first_bad_rocm, problem.first_bad_torch)],
          ["Fixed in", version(problem.fixed_rocm, problem.fixed_torch)],
          ["Resolved", detail.marks?.resolved_at && <When at={detail.marks.resolved_at} />],
          ["First seen", <When key="first" at={problem.first_seen_at} />],
          ["Last seen", <When key="last" at={problem.last_seen_at} />],
          ["Occurred", plural(problem.occurrences, "time")],
          ["GPU time lost", problem.lost_s > 0 && duration(problem.lost_s)],
          ["Runners", detail.runners.join(", ")],
          ["Family", problem.family],
          ["Signature", <code key="signature">{printable(problem.signature)}</code>],
        ]}
      />
    </Card>
  );
}

export function ProblemPage({ id }: { id: number }) {
  const load = useGet("/api/v1/problems/{id}", { id }, { every: () => 60 });
  useTitle(load.data?.problem ? headlineOf(load.data.problem) : "Problem");
  return (
    <Loaded of={load}>
      {(detail) => {
        const { problem, occurrences } = detail;
        if (!problem) return null;
        const { incident, at, test } = occurrences[0] ?? {};
        return (
          <>
            <Heading
              above={
                <>
                  <KindBadge kind={problem.kind} /> <ProblemTags of={problem} /> Problem {id}
                </>
              }
              title={headlineOf(problem)}
              tools={<ProblemActions problem={problem} changed={load.reload} />}
            >
              {problem.tests[0] && (
                <p>
                  <TestLink id={problem.tests[0]} />
                  {problem.test_count > 1 && (
                    <span class="muted"> and {plural(problem.test_count - 1, "other")}</span>
                  )}
                </p>
              )}
            </Heading>
            <div class="columns">
              <div>
                {incident && <LatestStack id={incident} />}
                {!incident && at && test && (
                  <LatestFailure at={at} test={test} signature={problem.signature} />
                )}
                <Where detail={detail} problem={problem} />
                <Changes detail={detail} />
                <Cases detail={detail} />
                <Occurrences of={occurrences} total={problem.occurrences} />
              </div>
              <div>
                <Summary detail={detail} problem={problem} />
                {incident && <Reproduce id={incident} />}
                <Notes id={id} notes={detail.marks?.notes ?? []} changed={load.reload} />
              </div>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
