// The parts of a run's first tab.
import type { ComponentChildren } from "preact";

import { type Subject, subjectOf } from "../incident/incident";
import { capital, type Counts, number, printable, sum, words } from "../lib/format";
import { countsInOrder, describeCounts, OUTCOMES, type Tally } from "../lib/marks";
import { hrefWith, useParam } from "../lib/route";
import { Badge, Icon, KindBadge } from "../ui/icon";
import { Card, Tabs, useFirst } from "../ui/layout";
import { TestName } from "../ui/text";

export const Badges = ({ of }: { of: Tally[] }) => (
  <>
    {of.map(({ mark }) => (
      <Badge key={mark} mark={mark} />
    ))}
  </>
);

/** What has not run is at the end, so that this fills up as a run goes on. */
export const CountsBar = ({ counts }: { counts: Counts }) => (
  <div class="bar" role="img" aria-label={describeCounts(counts)} title={describeCounts(counts)}>
    {countsInOrder(counts)
      .sort((a, b) => +(a.outcome === "not_run") - +(b.outcome === "not_run"))
      .map(({ outcome, count }) => (
        <span key={outcome} class={OUTCOMES[outcome]} style={{ flexGrow: count }} />
      ))}
  </div>
);

export function Totals({ counts, live }: { counts: Counts; live?: boolean }) {
  const total = sum(Object.values(counts));
  if (total === 0) return null;
  const done = `${number(total - (counts.not_run ?? 0))} of ${number(total)} found so far`;
  return (
    <Card title={live ? "Progress" : "Outcomes"} note={live ? done : undefined}>
      <ul class="stats">
        {countsInOrder(counts).map(({ outcome, count }) => (
          <li key={outcome}>
            <a class="plain" href={hrefWith({ tab: "tests", outcome })}>
              <span class={`state ${OUTCOMES[outcome]}`}>
                <Icon name={OUTCOMES[outcome]} />
                {live && outcome === "not_run" ? "To do" : capital(words(outcome))}
              </span>
              <strong>{number(count)}</strong>
            </a>
          </li>
        ))}
      </ul>
      <CountsBar counts={counts} />
    </Card>
  );
}

export interface Trouble extends Subject {
  href: string;
  kind?: string;
  reason?: string;
  /** Whether it is new, in a sentence. */
  verdict?: string;
  aside?: ComponentChildren;
}

/** Incidents or failures. */
export function Troubles({ title, of }: { title: string; of: Trouble[] }) {
  const [shown, more] = useFirst(of, 12);
  if (of.length === 0) return null;
  return (
    <Card title={title} note={number(of.length)} flush>
      <ul class="rows">
        {shown.map((trouble, at) => (
          <li key={at} class="trouble">
            <span>
              <KindBadge kind={trouble.kind} />
            </span>
            <div>
              <a class="plain covering" href={trouble.href} data-row>
                {trouble.test ? <TestName id={trouble.test} /> : subjectOf(trouble)}
              </a>
              <p>{printable(trouble.reason ?? "")}</p>
              <p class="muted">{trouble.verdict}</p>
            </div>
            <div class="line">{trouble.aside}</div>
          </li>
        ))}
      </ul>
      {more}
    </Card>
  );
}

export function RunTabs({ last }: { last: string }) {
  const [current] = useParam("tab");
  const tabs = ["", "tests", "timeline", last].map((tab) => ({
    name: capital(tab || "overview"),
    href: hrefWith({ tab, q: null, outcome: null, sort: null }),
    current: tab === current,
  }));
  return <Tabs label="Run" tabs={tabs} />;
}
