// Where the workers' time went.
import { useMemo } from "preact/hooks";

import { duration, fileOfTest, number, plural, sum, words } from "../lib/format";
import { hrefWith, navigate } from "../lib/route";
import { Icon } from "../ui/icon";
import { Card, Empty, Table, useFirst } from "../ui/layout";
import type { Lane } from "./sheet";
import { lengthOf, type Slot, slotsOf, type Span, spansOf, ticksOf, timeSpent } from "./spans";

const USES = { passed: "Passing", failed: "Failing", hang: "Hanging", crash: "Crashing" };
const percent = (part: number, whole: number) => `${(part / (whole || 1)) * 100}%`;
const hrefOfFile = (file: string) => hrefWith({ tab: "tests", q: file, sort: "duration" });

function Bar({ span, length }: { span: Span; length: number }) {
  const { mark, start, end, first, count } = span;
  const file = fileOfTest(first.id);
  const what =
    count > 1 ? `${plural(count, "test")}, from ${file}` : `${first.id}: ${words(first.outcome)}`;
  return (
    <span
      class={`span ${mark}`}
      style={{ left: percent(start, length), width: percent(end - start, length) }}
      title={`${what}\n${duration(end - start)}, from ${duration(start)}`}
      onClick={() => navigate(count > 1 ? hrefOfFile(file) : hrefWith({ test: first.id }))}
    >
      {mark !== "passed" && end - start > length / 50 && <Icon name={mark} />}
    </span>
  );
}

function Lanes({ lanes }: { lanes: Slot[] }) {
  const [shown, more] = useFirst(lanes, 40);
  const length = lengthOf(lanes);
  const several = new Set(lanes.map(({ runner }) => runner)).size > 1;
  return (
    <>
      <div class="lanes">
        {shown.map(({ runner, session, worker, workers, tries }) => [
          <span key={`${session} ${worker} name`} class="hint muted">
            {several && `${runner} · `}
            {workers.length > 1 ? "workers" : "worker"} {workers.join(", ")}
          </span>,
          <div
            key={`${session} ${worker}`}
            class="lane"
            role="img"
            aria-label={plural(tries.length, "attempt")}
          >
            {spansOf(tries, length).map((span, at) => (
              <Bar key={at} span={span} length={length} />
            ))}
          </div>,
        ])}
        <p class="axis">
          {ticksOf(length).map((time) => (
            <span key={time} style={{ left: percent(time, length) }}>
              {time > 0 ? duration(time) : "0"}
            </span>
          ))}
        </p>
      </div>
      {more}
    </>
  );
}

export function Timeline({ lanes }: { lanes: Lane[] }) {
  const slots = useMemo(() => slotsOf(lanes), [lanes]);
  const { marks, between, files } = useMemo(() => timeSpent(slots), [slots]);
  const [slowest, more] = useFirst(files, 10);
  const inTests = sum(marks.map(({ seconds }) => seconds));
  if (lanes.length === 0) {
    return (
      <Card title="Workers">
        <Empty title="No test has finished" />
      </Card>
    );
  }
  return (
    <>
      <Card title="Workers" note={`${duration(inTests + between)} in all`}>
        <ul class="stats">
          {marks.map(({ mark, seconds }) => (
            <li key={mark}>
              <span class={`state ${mark}`}>
                <Icon name={mark} />
                {USES[mark]}
              </span>
              <strong>{seconds > 0 ? duration(seconds) : "none"}</strong>
            </li>
          ))}
          <li>
            <span class="muted">Between tests</span>
            <strong>{duration(between)}</strong>
          </li>
        </ul>
        <Lanes lanes={slots} />
      </Card>
      <Card title="Slowest files" flush>
        <Table
          narrow="two-columns"
          heads={["File", "Share of the tests' time", "#Attempts", "#Time"]}
        >
          {slowest.map(({ file, count, seconds }) => (
            <tr key={file}>
              <td class="mono">
                <a href={hrefOfFile(file)} data-row>
                  {file}
                </a>
              </td>
              <td class="share">
                <span style={{ width: percent(seconds * 0.7, files[0]?.seconds ?? 0) }} />
                {Math.round((seconds / (inTests || 1)) * 100)}%
              </td>
              <td class="right">{number(count)}</td>
              <td class="right">{duration(seconds)}</td>
            </tr>
          ))}
        </Table>
        {more}
      </Card>
    </>
  );
}
