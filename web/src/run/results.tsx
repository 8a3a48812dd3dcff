// Every test of a cell. Only the rows in view are in the page, so its length does not matter.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { duration, groupBy, number, plural, words } from "../lib/format";
import { WORST_FIRST } from "../lib/marks";
import { hrefWith, useParam } from "../lib/route";
import { Choice, Filter } from "../ui/controls";
import { OutcomeText } from "../ui/icon";
import { Card, Empty } from "../ui/layout";
import { TestName } from "../ui/text";
import { matching, sorted, type Test } from "./sheet";

const ROW_PX = 32;
const SPARE_ROWS = 8;

function Rows({ tests, query }: { tests: Test[]; query: string }) {
  const box = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  useLayoutEffect(() => box.current?.scrollTo(0, 0), [query]);
  const first = Math.max(0, Math.min(top, tests.length) - SPARE_ROWS);
  const shown = tests.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
  return (
    <div
      ref={box}
      class="results"
      role="table"
      aria-label="Results"
      aria-rowcount={tests.length + 1}
      onScroll={(event) => setTop(Math.floor(event.currentTarget.scrollTop / ROW_PX))}
    >
      <div role="row" class="head">
        {["Outcome", "Test", "Message", "Duration"].map((name) => (
          <span key={name} role="columnheader">
            {name}
          </span>
        ))}
      </div>
      <div
        role="rowgroup"
        style={{ height: `${tests.length * ROW_PX}px`, paddingTop: `${first * ROW_PX}px` }}
      >
        {shown.map(({ id, outcome, message, seconds }, at) => (
          <div key={id} role="row" aria-rowindex={first + at + 2}>
            <span role="cell">
              <OutcomeText outcome={outcome} />
            </span>
            <span role="cell">
              <a class="plain" href={hrefWith({ test: id })} title={id} data-row>
                <TestName id={id} />
              </a>
            </span>
            <span role="cell" class="muted" title={message}>
              {message}
            </span>
            <span role="cell">{outcome === "not_run" ? "" : duration(seconds)}</span>
          </div>
        ))}
      </div>
    </div>
  );
}

export function ResultsCard({ tests }: { tests: Test[] }) {
  const [text] = useParam("q");
  const [outcome] = useParam("outcome");
  const [order] = useParam("sort", "outcome");
  const byOutcome = useMemo(() => groupBy(tests, (test) => test.outcome), [tests]);
  const inOrder = useMemo(() => sorted(tests, order), [tests, order]);
  const found = useMemo(() => matching(inOrder, text, outcome), [inOrder, text, outcome]);
  const outcomes = WORST_FIRST.filter((name) => byOutcome.has(name) || name === outcome).map(
    (name): [string, string] => [
      name,
      `${words(name)} (${number(byOutcome.get(name)?.length ?? 0)})`,
    ],
  );
  const all = plural(tests.length, "test");
  return (
    <Card
      title="Results"
      note={
        <span role="status">
          {found.length < tests.length ? `${number(found.length)} of ${all}` : all}
        </span>
      }
      flush
      tools={
        <>
          <Filter label="Filter by name or message" />
          <Choice label="Outcome" param="outcome" options={[["", "Any outcome"], ...outcomes]} />
          <Choice
            label="Order"
            param="sort"
            usual="outcome"
            options={[
              ["outcome", "Worst first"],
              ["duration", "Slowest first"],
              ["name", "By name"],
            ]}
          />
        </>
      }
    >
      {found.length > 0 ? (
        <Rows tests={found} query={[text, outcome, order].join()} />
      ) : (
        <Empty title={tests.length > 0 ? "No test matches" : "No test has a result"}>
          {tests.length > 0 && <a href={hrefWith({ q: null, outcome: null })}>Clear the filters</a>}
        </Empty>
      )}
    </Card>
  );
}
