// The first page: what needs attention.
import { useGet, useList } from "../api/load";
import type { Problem } from "../api/schema";
import { duration, highest, number, plural, sum } from "../lib/format";
import { useParam, useTitle } from "../lib/route";
import { Choice, Filter } from "../ui/controls";
import { KindBadge } from "../ui/icon";
import { Card, Empty, Heading } from "../ui/layout";
import { TestName, When } from "../ui/text";
import { headlineOf } from "./headline";
import { links } from "./links";
import { Loaded, More } from "./loaded";
import { LatestNightly, NoRuns } from "./matrix";
import { RunsInProgress } from "./runs";

// Long enough that Monday morning sees Friday night's.
const NEW_FOR_S = 3 * 24 * 3600;
// They are put in order here, and one bad nightly can add hundreds after the one that matters.
const OPEN_PAGES = 20;

const isOpen = ({ state }: Problem) => state === "open" || state === "regression";
const isNew = (problem: Problem) =>
  problem.state === "open" && Date.now() / 1000 - problem.first_seen_at < NEW_FOR_S;

function urgency(problem: Problem) {
  if (problem.state === "regression") return 2;
  if (isNew(problem)) return problem.kind === "failure" ? 3 : 4;
  return +isOpen(problem);
}

const ORDERS = new Map<string, (a: Problem, b: Problem) => number>([
  ["new", (a, b) => urgency(b) - urgency(a) || b.first_seen_at - a.first_seen_at],
  ["lost", (a, b) => b.lost_s - a.lost_s],
  ["seen", (a, b) => b.last_seen_at - a.last_seen_at],
]);

export const ProblemTags = ({ of }: { of: Problem }) => (
  <>
    {isNew(of) && <span class="tag loud">New</span>}
    {of.state === "regression" && <span class="tag loud">Regression</span>}
    {of.state === "fixed" && <span class="tag passed">Fixed</span>}
    {of.state === "resolved" && <span class="tag passed">Resolved</span>}
    {of.flaky && <span class="tag flaky">Flaky</span>}
  </>
);

export function Trend({ days }: { days: number[] }) {
  const most = Math.max(highest(days), 1);
  const label = `${plural(sum(days), "time")} in ${days.length} days`;
  return (
    <svg
      class="trend"
      viewBox={`0 0 ${days.length * 4} 28`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      <title>{label}</title>
      {days.map((count, day) => {
        const height = count > 0 ? 3 + (count / most) * 25 : 1;
        return (
          <rect
            key={day}
            class={count > 0 ? "" : "none"}
            x={day * 4}
            y={28 - height}
            width="3"
            height={height}
          />
        );
      })}
    </svg>
  );
}

function ProblemRow({ problem }: { problem: Problem }) {
  const { id, kind, tests, test_count, arches } = problem;
  return (
    <li class="problem">
      <div>
        <a class="plain covering title" href={links.problem(id)} data-row>
          {headlineOf(problem)}
        </a>
        {tests[0] && (
          <p class="hint">
            {test_count > 1 && <span class="muted">{number(test_count)} tests, such as </span>}
            <TestName id={tests[0]} />
          </p>
        )}
        <p class="line muted">
          <KindBadge kind={kind} />
          <ProblemTags of={problem} />
          {arches.map((arch) => (
            <span key={arch} class="tag">
              {arch}
            </span>
          ))}
          <span>
            seen <When at={problem.last_seen_at} />
          </span>
          {problem.issue && <span>· has an issue</span>}
        </p>
      </div>
      <span class="mono">
        <span class="unseen">First bad nightly </span>
        {problem.first_bad_rocm ?? "–"}
      </span>
      <Trend days={problem.trend} />
      <span class="right">
        {problem.lost_s > 0 ? duration(problem.lost_s) : "–"}
        <span class="unseen"> lost</span>
      </span>
    </li>
  );
}

function NoProblems({ filtered }: { filtered: boolean }) {
  const runs = useGet("/api/v1/runs", { limit: 1 }, { every: () => 5 });
  if (filtered) return <Empty title="No problem matches" />;
  return (
    <Loaded of={runs}>
      {(list) =>
        list.runs.length === 0 ? (
          <NoRuns />
        ) : (
          <Empty title="Nothing needs attention">
            <p>Hangs, crashes and failures appear here, grouped by their cause.</p>
          </Empty>
        )
      }
    </Loaded>
  );
}

function ProblemList() {
  const [search] = useParam("q");
  const [kind] = useParam("kind");
  const [order] = useParam("sort", "new");
  const open = useParam("state")[0] !== "all";
  const list = useList(
    "/api/v1/problems",
    { open, search, limit: 100 },
    () => 30,
    open ? OPEN_PAGES : 1,
  );
  const problems = (list.data ?? [])
    .flatMap((page) => page.problems)
    .filter((problem) => !kind || (kind === "failure") === (problem.kind === "failure"))
    .sort(ORDERS.get(order) ?? (() => 0));
  return (
    <Card
      title={open ? "Open" : "All"}
      note={list.data && `${number(problems.length)}${list.showMore ? "+" : ""}`}
      flush
      tools={
        <>
          <Filter label="Filter by test or signature" />
          <Choice
            label="State"
            param="state"
            options={[
              ["", "Open"],
              ["all", "Any state"],
            ]}
          />
          <Choice
            label="Kind"
            param="kind"
            options={[
              ["", "Any kind"],
              ["incident", "Incidents"],
              ["failure", "Failures"],
            ]}
          />
          <Choice
            label="Order"
            param="sort"
            usual="new"
            options={[
              ["new", "New first"],
              ["lost", "Most time lost"],
              ["seen", "Last seen"],
            ]}
          />
        </>
      }
    >
      <Loaded of={list}>
        {() =>
          problems.length === 0 ? (
            <NoProblems filtered={Boolean(search || kind)} />
          ) : (
            <ul class="rows">
              <li class="problem head" aria-hidden="true">
                <span>Problem</span>
                <span>First bad nightly</span>
                <span>30 days</span>
                <span class="right">GPU time lost</span>
              </li>
              {problems.map((problem) => (
                <ProblemRow key={problem.id} problem={problem} />
              ))}
            </ul>
          )
        }
      </Loaded>
      <More show={list.showMore} />
    </Card>
  );
}

export function ProblemsPage() {
  useTitle("Problems");
  return (
    <>
      <Heading title="Problems" />
      <div class="columns">
        <div>
          <ProblemList />
        </div>
        <div>
          <LatestNightly />
          <RunsInProgress />
        </div>
      </div>
    </>
  );
}
