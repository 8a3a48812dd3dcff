// Stacks, with the innermost frame on top.
import type { Frame, GpuState, IncidentView } from "../api/schema";
import { plural, printable, splitTest } from "../lib/format";
import { useParam } from "../lib/route";
import { Card, Fold, Notice, useFirst } from "../ui/layout";
import {
  activity,
  arrange,
  fullPlace,
  type Group,
  shortFunction,
  shortPlace,
  type Stack,
  type WeighedFrame,
  withoutNoise,
} from "./threads";

const LANGUAGES = { python: "Py", native: "C", gpu: "GPU", omitted: "", unspecified: "" };

interface RowProps {
  frame: Frame;
  weight: string;
  whole: boolean;
  flag?: string;
}

function FrameRow({ frame, weight, whole, flag }: RowProps) {
  const { kind = "native", function: name = "??", count = 1 } = frame;
  if (kind === "omitted") return <li class="gap">{plural(count, "frame")} left out</li>;
  return (
    <li class={`${weight} ${flag ? "flagged" : ""}`}>
      <span class={`language ${kind}`}>{LANGUAGES[kind]}</span>
      <span class="function" title={name}>
        {printable(whole ? name : shortFunction(name))}
        {count > 1 && <span class="muted"> × {count}</span>}{" "}
        {flag && <span class="flag">{flag}</span>}
      </span>
      <span class="where" title={fullPlace(frame)}>
        {printable((whole ? fullPlace(frame) : shortPlace(frame)) ?? "")}
      </span>
    </li>
  );
}

export function Frames({ frames, flag }: { frames: WeighedFrame[]; flag?: string }) {
  const whole = useParam("frames")[0] === "all";
  const shown = whole ? frames : withoutNoise(frames);
  const flagged = shown.find(({ weight }) => weight === "meaningful");
  if (shown.length === 0) return <p class="padded muted">No frames could be read.</p>;
  return (
    <ol class="frames">
      {shown.map((one, at) => (
        <FrameRow key={at} {...one} whole={whole} flag={one === flagged ? flag : undefined} />
      ))}
    </ol>
  );
}

export const Gaps = ({ of = [] }: { of?: string[] }) => (
  <>
    {of.map((gap) => (
      <Notice key={gap}>Not captured: {gap}</Notice>
    ))}
  </>
);

/** What the GPU ran, which is where the stack of a thread that waits for it goes on. */
export function Waves({ gpu, flag }: { gpu: GpuState; flag?: string }) {
  const [groups, more] = useFirst(gpu.waves ?? [], 2);
  const noun = gpu.source === "cuda-gdb" ? "warp" : "wave";
  return (
    <>
      {groups.map(({ count = 0, kernel, exception, frames }, at) => (
        <div key={at}>
          <p class="band">
            On the GPU: {plural(count, noun)}
            {exception && <strong>, {exception}</strong>}, as {gpu.source} saw
          </p>
          <Frames
            flag={at === 0 ? flag : undefined}
            frames={(frames ?? [{ function: kernel }]).map((frame) => ({
              frame: { ...frame, kind: "gpu" },
              weight: "meaningful",
            }))}
          />
        </div>
      ))}
      {more}
      {gpu.status === "idle" && <p class="band">{gpu.source} saw no kernel running on the GPU</p>}
      <Gaps of={gpu.gaps} />
    </>
  );
}

/** An imported log has no names and no process ids. */
function threadName({ process: { pid, rank }, thread: { tid = 0, name } }: Stack) {
  const who = tid === pid ? ["Main thread"] : [`Thread ${tid}`, name && `“${name}”`];
  return [...who, pid && `of process ${pid}`, rank !== undefined && `(rank ${rank})`]
    .filter(Boolean)
    .join(" ");
}

function GroupTitle({ group }: { group: Group }) {
  const [first] = group;
  const top = withoutNoise(first.frames);
  const telling = top.find(({ weight }) => weight === "meaningful") ?? top[0];
  return (
    <>
      <strong>{group.length > 1 ? `${group.length} identical threads` : threadName(first)}</strong>
      <span class="muted">{activity(first)}</span>
      <code class="hint">{shortFunction(telling?.frame.function ?? "")}</code>
    </>
  );
}

function FramesButton({ stack }: { stack?: Stack }) {
  const [frames, setFrames] = useParam("frames");
  const folded = stack ? stack.frames.length - withoutNoise(stack.frames).length : 0;
  const offer = folded > 0 ? `Show ${plural(folded, "folded frame")}` : "Show in full";
  return (
    <button onClick={() => setFrames(frames ? "" : "all")}>{frames ? "Fold noise" : offer}</button>
  );
}

/** Where it is stuck or faulted, from the GPU down to the test. */
export function StuckThread({ view, link }: { view: IncidentView; link?: string }) {
  const { stuck } = arrange(view);
  const { kind, test, reason = "", snapshot } = view.incident ?? {};
  const faulted = kind === "crash" || kind === "gpu_fault";
  const flag = faulted ? "faulted here" : "stuck here";
  const gpu = stuck?.process.gpu;
  const fault = stuck?.process.fault;
  return (
    <Card
      title={faulted ? "Faulting thread" : "Stuck thread"}
      note={link && test && printable(splitTest(test)[1])}
      flush
      tools={
        <>
          {stuck && <FramesButton stack={stuck} />}
          {link && (
            <a class="button" href={link}>
              Open the incident
            </a>
          )}
        </>
      }
    >
      <Gaps of={snapshot?.gaps} />
      {gpu && <Waves gpu={gpu} flag={flag} />}
      {stuck ? (
        <>
          <p class="band">
            {threadName(stuck)}, {activity(stuck)}
            {fault?.address && ` at ${fault.address}`}
            {fault?.detail && `: ${fault.detail}`}
          </p>
          <Frames frames={stuck.frames} flag={gpu?.waves ? undefined : flag} />
          <Gaps of={[...(stuck.thread.gaps ?? []), ...(stuck.process.gaps ?? [])]} />
        </>
      ) : (
        <p class="padded muted">
          {snapshot?.processes ? "The stacks point at no one thread." : "There are no stacks."}{" "}
          {link && printable(reason)}
        </p>
      )}
    </Card>
  );
}

export function OtherThreads({ view }: { view: IncidentView }) {
  const { waiting, others } = arrange(view);
  const groups = [...waiting.map((stack): Group => [stack]), ...others];
  const [shown, more] = useFirst(groups, 8);
  if (groups.length === 0) return null;
  return (
    <Card title="Other threads" note={groups.flat().length} flush>
      {shown.map((group, at) => (
        <Fold key={at} open={at < waiting.length} summary={<GroupTitle group={group} />}>
          {group.length > 1 && (
            <p class="band">Threads {group.map(({ thread }) => thread.tid).join(", ")}</p>
          )}
          <Frames frames={group[0].frames} />
          <Gaps of={group[0].thread.gaps} />
        </Fold>
      ))}
      {more}
    </Card>
  );
}
