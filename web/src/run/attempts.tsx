import type { ComponentChildren } from "preact";

import type { AttemptListTry } from "../api/schema";
import { duration } from "../lib/format";
import { hrefWith, navigate } from "../lib/route";
import { OutcomeText } from "../ui/icon";
import { Card, Dialog } from "../ui/layout";
import { Log, TestName } from "../ui/text";

/** The panel that the query's `test` opens. */
export const TestDrawer = ({ id, children }: { id: string; children: ComponentChildren }) => (
  <Dialog title="Test" kind="drawer" onClose={() => navigate(hrefWith({ test: null }), true)}>
    <p class="lead">
      <TestName id={id} />
    </p>
    {children}
  </Dialog>
);

export function Traceback({ attempt: { details, message, output } }: { attempt: AttemptListTry }) {
  const text = details?.trim() ? details : message;
  return (
    <>
      {text && <Log text={text} />}
      {output?.trim() && (
        <>
          <p class="band">Output</p>
          <Log text={output} />
        </>
      )}
    </>
  );
}

export const Attempts = ({ of }: { of: AttemptListTry[] }) => (
  <>
    {of.length === 0 && <p class="muted">It has not been attempted.</p>}
    {of.map((attempt, at) => (
      <Card
        key={at}
        title={`Attempt ${at + 1}`}
        flush
        tools={<OutcomeText outcome={attempt.outcome} />}
        note={[
          duration(attempt.duration_s),
          attempt.runner,
          `worker ${attempt.worker}`,
          attempt.family,
          attempt.decides_nothing && "decides nothing",
        ]
          .filter(Boolean)
          .join(" · ")}
      >
        <Traceback attempt={attempt} />
      </Card>
    ))}
  </>
);
