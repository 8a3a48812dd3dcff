// The quarantine, with the entries that need someone first.
import { useState } from "preact/hooks";

import { post } from "../api/client";
import { useGet } from "../api/load";
import type { QuarantineEntry, QuarantineStatus } from "../api/schema";
import { capital, number, plural, printable } from "../lib/format";
import { hrefWith, useParam, useTitle } from "../lib/route";
import { Filter } from "../ui/controls";
import { Card, Empty, Heading, Tabs, useFirst } from "../ui/layout";
import { External, TestName, When } from "../ui/text";
import { FormDialog } from "./form";
import { Loaded } from "./loaded";
import { QuarantineDialog } from "./quarantine_form";

const isStale = (status: QuarantineStatus) =>
  status.state === "expired" || status.matches_nothing || status.unmatched.length > 0;

const VIEWS = [
  {
    view: "ready",
    name: "Ready to release",
    has: (status: QuarantineStatus) => status.ready_to_release,
  },
  { view: "stale", name: "Stale", has: isStale },
  {
    view: "expiring",
    name: "Expiring",
    has: (status: QuarantineStatus) => status.state === "expiring",
  },
];
const ALL = { view: "", name: "All", has: () => true };
const rank = (status: QuarantineStatus) => [...VIEWS, ALL].findIndex(({ has }) => has(status));

function Covered({ entry: { tests, keywords, signature } }: { entry: QuarantineEntry }) {
  return (
    <>
      {tests.slice(0, 3).map((test) => (
        <p key={test}>
          <TestName id={test} />
        </p>
      ))}
      {tests.length > 3 && <p class="muted">and {number(tests.length - 3)} more</p>}
      {keywords.length > 0 && <p class="mono">*{keywords.join("*, *")}*</p>}
      {signature && <p class="mono muted">{printable(signature)}</p>}
    </>
  );
}

interface RowProps {
  status: QuarantineStatus;
  entry: QuarantineEntry;
  change: () => void;
  release: () => void;
}

const EntryRow = ({ status, entry, change, release }: RowProps) => (
  <li class="entry">
    <div>
      <p class="title">{printable(entry.reason)}</p>
      <Covered entry={entry} />
      <p class="line muted">
        {status.ready_to_release && <span class="tag passed">Ready to release</span>}
        {status.state !== "active" && <span class="tag flaky">{capital(status.state)}</span>}
        {status.matches_nothing && <span class="tag flaky">Matches nothing</span>}
        <span class="tag">{entry.action === "skip" ? "Skipped" : "Muted"}</span>
        {Object.entries(entry.where).map(([key, condition]) => (
          <span key={key} class="tag">
            {key} {condition}
          </span>
        ))}
        {entry.link && <External to={entry.link} />}
      </p>
    </div>
    <div>
      <p>{status.advice}</p>
      <p class="muted">
        {plural(status.passes, "pass", "passes")}, {plural(status.failures, "failure")}
        {entry.expires_at && (
          <>
            {status.state === "expired" ? " · expired " : " · expires "}
            <When at={entry.expires_at} />
          </>
        )}
      </p>
    </div>
    <div class="tools">
      <button onClick={change} data-row>
        Change
      </button>
      <button class={status.ready_to_release ? "primary" : ""} onClick={release}>
        Release
      </button>
    </div>
  </li>
);

export function QuarantinePage() {
  const load = useGet("/api/v1/quarantine", {}, { every: () => 30 });
  const [chosen] = useParam("view");
  const text = useParam("q")[0].toLowerCase();
  const [draft, setDraft] = useState<Partial<QuarantineEntry>>();
  const [releasing, setReleasing] = useState<QuarantineEntry>();
  const close = () => {
    setDraft(undefined);
    setReleasing(undefined);
    load.reload();
  };
  const all = load.data?.entries.toSorted((a, b) => rank(a) - rank(b)) ?? [];
  const current = VIEWS.find(({ view }) => view === chosen) ?? ALL;
  const found = all.filter(
    (status) =>
      current.has(status) &&
      [status.entry?.reason, status.entry?.signature, status.entry?.tests, status.entry?.keywords]
        .join(" ")
        .toLowerCase()
        .includes(text),
  );
  const [shown, more] = useFirst(found, 100);
  useTitle("Quarantine");
  return (
    <>
      <Heading
        title="Quarantine"
        tools={<button onClick={() => setDraft({})}>Add an entry</button>}
      />
      <Tabs
        label="Entries"
        tabs={[ALL, ...VIEWS].map(({ view, name, has }) => ({
          name,
          href: hrefWith({ view }),
          current: view === current.view,
          count: all.filter(has).length,
        }))}
      />
      <Card title={current.name} flush tools={<Filter label="Filter by test or reason" />}>
        <Loaded of={load}>
          {() =>
            found.length === 0 ? (
              <Empty title={all.length > 0 ? "No entry matches" : "Nothing is quarantined"}>
                {all.length === 0 && (
                  <p>An entry mutes or skips a broken test until it expires, or passes again.</p>
                )}
              </Empty>
            ) : (
              <ul class="rows">
                {shown.map((status) => {
                  const { entry } = status;
                  return (
                    entry && (
                      <EntryRow
                        key={entry.id}
                        status={status}
                        entry={entry}
                        change={() => setDraft(entry)}
                        release={() => setReleasing(entry)}
                      />
                    )
                  );
                })}
              </ul>
            )
          }
        </Loaded>
        {more}
      </Card>
      {draft && <QuarantineDialog draft={draft} onClose={close} />}
      {releasing && (
        <FormDialog
          title="Release the entry?"
          verb="Release"
          onClose={close}
          submit={() => post("/api/v1/quarantine/{id}/release", { id: releasing.id })}
        >
          <p>From the next run on, a failure of what it covers fails the job again.</p>
          <div>
            <Covered entry={releasing} />
          </div>
        </FormDialog>
      )}
    </>
  );
}
