// What agent/report/html.cc appends to the page.
import type { AttemptList, Environment, IncidentView, Sheet } from "../api/schema";
import type { Counts, Labels } from "../lib/format";
import { unpack } from "../run/sheet";

interface Parts {
  run: {
    key: string;
    command: string;
    status: number;
    reason: string;
    labels: Labels;
    counts: Counts;
    started_at: number;
    duration_s: number;
    job_url: string;
    environment: Environment;
  };
  incident: IncidentView;
  failure: AttemptList & { test: string; muted: boolean };
  sheet: Sheet;
}

const parts = <Kind extends keyof Parts>(kind: Kind) =>
  [...document.querySelectorAll(`script[data-part=${kind}]`)].map(
    (element) => JSON.parse(element.textContent) as Parts[Kind],
  );

/** Throws if the file has been cut short. A sheet is always its last part. */
export function readReport() {
  const [run] = parts("run");
  const sheets = parts("sheet");
  if (!run || sheets.length === 0) throw new Error("its data is missing");
  return {
    run,
    incidents: parts("incident").map((view) => ({ ...view, environment: run.environment })),
    failures: new Map(parts("failure").map((failure) => [failure.test, failure])),
    results: unpack(sheets),
  };
}

export type Report = ReturnType<typeof readReport>;
