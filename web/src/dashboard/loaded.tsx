// What stands in a page while an answer is on its way, or if none comes.
import type { ComponentChildren } from "preact";

import { Refusal } from "../api/client";
import type { Load } from "../api/load";
import { capital } from "../lib/format";
import { Empty, Notice } from "../ui/layout";

export function Failure({ error, retry }: { error: Error; retry: () => void }) {
  const missing = error instanceof Refusal && error.status === 404;
  return (
    <div role="alert">
      <Empty title={missing ? "Not found" : "This could not be loaded"}>
        <p>{capital(error.message)}</p>
        <button onClick={retry}>Try again</button>
      </Empty>
    </div>
  );
}

export function Loaded<T>({
  of,
  children,
}: {
  of: Load<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, reload } = of;
  if (data === undefined) {
    if (error) return <Failure error={error} retry={reload} />;
    return <div class="loading" role="status" aria-label="Loading" />;
  }
  return (
    <>
      {error && <Notice>This may be out of date. {capital(error.message)}</Notice>}
      {children(data)}
    </>
  );
}

export const ActionError = ({ error }: { error?: Error }) =>
  error ? (
    <div role="alert">
      <Notice>{capital(error.message)}</Notice>
    </div>
  ) : null;

export const More = ({ show }: { show?: () => void }) =>
  show ? (
    <button class="more" onClick={show}>
      Show more
    </button>
  ) : null;
