// report.html: one run folder, from the components that the dashboard shows a run with.
import { render } from "preact";

import { EnvironmentCard } from "../incident/environment";
import { IncidentPage } from "../incident/incident";
import { StuckThread } from "../incident/stack";
import { capital, date, duration, plural } from "../lib/format";
import { focusFilter, listenToKeys } from "../lib/keys";
import { countKinds, describeCounts, isBad, OUTCOMES, tallies } from "../lib/marks";
import { href, hrefWith, startRouter, useAddress, useParam, useTitle } from "../lib/route";
import { Attempts, TestDrawer } from "../run/attempts";
import { Badges, RunTabs, Totals, Troubles } from "../run/overview";
import { ResultsCard } from "../run/results";
import { Timeline } from "../run/timeline";
import { restoreTheme, ThemeButton } from "../ui/controls";
import { Logo, OutcomeText } from "../ui/icon";
import { Empty, Heading } from "../ui/layout";
import { Chips, External, Log } from "../ui/text";
import { readReport, type Report } from "./data";

interface Props {
  report: Report;
}

function Overview({ report }: Props) {
  const { run, incidents, results } = report;
  const quarantined = <span class="tag">Quarantined</span>;
  const links = incidents.map(({ incident }, at) => ({
    ...incident,
    aside: incident?.cover && quarantined,
    href: href(`/incidents/${at + 1}`),
  }));
  const failures = results.tests
    .filter(({ outcome }) => OUTCOMES[outcome] === "failed")
    .map(({ id, message }) => ({
      test: id,
      reason: message,
      aside: report.failures.get(id)?.muted && quarantined,
      href: hrefWith({ test: id }),
    }));
  const [first] = incidents;
  return (
    <>
      <Totals counts={run.counts} />
      <Troubles title="Incidents" of={links} />
      {first?.incident?.tid && <StuckThread view={first} link={links[0]?.href} />}
      <Troubles title="Failures" of={failures} />
      {results.tests.length + incidents.length === 0 && (
        <Empty title={run.command ? "The command had no incident" : "This run has no tests"} />
      )}
    </>
  );
}

function TestDetails({ report, id }: Props & { id: string }) {
  const attempts = report.failures.get(id)?.attempts;
  const test = report.results.tests.find((one) => one.id === id);
  if (!test) return <Empty title="This run has no such test" />;
  if (attempts) return <Attempts of={attempts} />;
  return (
    <>
      <p class="line">
        <OutcomeText outcome={test.outcome} />{" "}
        {test.outcome !== "not_run" && duration(test.seconds)}
      </p>
      {test.message && <Log text={test.message} />}
      {isBad(test.outcome) && <p class="muted">The traceback is in results.json.</p>}
    </>
  );
}

function RunPage({ report }: Props) {
  const { run, incidents, results } = report;
  const [tab] = useParam("tab");
  const [test] = useParam("test");
  const kinds = countKinds(incidents.map(({ incident }) => incident ?? {}));
  const unblamed = incidents.filter(({ incident }) => !incident?.test).length;
  const outcome =
    capital(describeCounts(run.counts)) +
    (unblamed > 0 ? `, and ${plural(unblamed, "incident")}` : "");
  const title = run.key || run.command || outcome;
  useTitle(title);
  return (
    <>
      <Heading
        title={title}
        above={
          <>
            <Badges of={tallies({ ...run, state: "finished" }, kinds)} />
            {date(run.started_at)} · took {duration(run.duration_s)}
            {run.job_url && <External to={run.job_url}>CI job</External>}
          </>
        }
      >
        {run.reason && <p>{capital(run.reason)}</p>}
        <Chips labels={run.labels} />
      </Heading>
      <RunTabs last="environment" />
      {tab === "" && <Overview report={report} />}
      {tab === "tests" && <ResultsCard tests={results.tests} />}
      {tab === "timeline" && <Timeline lanes={results.lanes} />}
      {tab === "environment" && <EnvironmentCard environment={run.environment} />}
      {test && (
        <TestDrawer id={test}>
          <TestDetails report={report} id={test} />
        </TestDrawer>
      )}
    </>
  );
}

function Page({ report }: Props) {
  const number = Number(/^\/incidents\/(\d+)$/.exec(useAddress().pathname)?.[1]);
  const view = report.incidents[number - 1];
  if (!view) return <RunPage report={report} />;
  return (
    <IncidentPage
      key={number}
      view={view}
      labels={report.run.labels}
      results={report.results}
      hrefOfTest={(test) => href("/", { tab: "tests", test })}
      above={
        <span>
          Incident {number} of {report.incidents.length} in <a href={href("/")}>this run</a>
        </span>
      }
    />
  );
}

function contents() {
  try {
    return <Page report={readReport()} />;
  } catch {
    return (
      <Empty title="This file is damaged or cut short">
        <p>
          <code>torchdog report FOLDER</code> writes it again.
        </p>
      </Empty>
    );
  }
}

restoreTheme();
startRouter("hash");
listenToKeys({ f: focusFilter, "/": focusFilter });
render(
  <>
    <header class="top">
      <a class="brand" href={href("/")}>
        <Logo /> torchdog <span class="muted">report</span>
      </a>
      <div class="tools">
        <ThemeButton />
      </div>
    </header>
    <main tabIndex={-1}>{contents()}</main>
  </>,
  document.getElementById("root") ?? document.body,
);
