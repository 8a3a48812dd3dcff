// What the process tree used, up to the incident.
import { useState } from "preact/hooks";

import type { IncidentReading } from "../api/schema";
import { bytes, duration, highest } from "../lib/format";
import { Card } from "../ui/layout";

interface Series {
  name: string;
  value: (reading: IncidentReading) => number | undefined;
  format: (value: number) => string;
  /** The scale reaches at least this, so that next to nothing looks it. */
  least: number;
}

const SERIES: Series[] = [
  { name: "CPU", value: (r) => r.cpu_cores ?? 0, format: (n) => `${n.toFixed(2)} cores`, least: 1 },
  {
    name: "GPU",
    value: (r) => r.gpu_busy_percent,
    format: (n) => `${Math.round(n)}% busy`,
    least: 100,
  },
  { name: "Memory", value: (r) => r.resident_bytes ?? 0, format: bytes, least: 1 },
  { name: "GPU memory", value: (r) => r.gpu_memory_bytes, format: bytes, least: 1 },
];

export function Plot({ readings, stalled }: { readings: IncidentReading[]; stalled: boolean }) {
  const [pointed, point] = useState<IncidentReading>();
  const last = readings.at(-1);
  const start = readings[0]?.time_s ?? 0;
  const end = last?.time_s ?? 0;
  if (!last || end <= start) return null;

  const x = ({ time_s = 0 }: IncidentReading) => ((time_s - start) / (end - start)) * 100;
  const moved = readings.findLast(({ progress }) => progress) ?? { time_s: start };
  const follow = (event: PointerEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    point(readings.find((reading) => x(reading) >= ((event.clientX - left) / width) * 100));
  };
  const note = stalled ? "shaded from the last sign of progress" : undefined;
  return (
    <Card title="Resources" note={pointed ? `at ${duration(pointed.time_s ?? 0)}` : note}>
      <div class="plots">
        {SERIES.map(({ name, value, format, least }) => {
          const known = readings.filter((reading) => value(reading) !== undefined);
          if (known.length === 0) return null;
          const peak = highest(known.map((reading) => value(reading) ?? 0));
          const y = (reading: IncidentReading) =>
            99 - ((value(reading) ?? 0) / Math.max(peak, least)) * 88;
          const line = known.map((reading) => `${x(reading)},${y(reading)}`).join(" ");
          return [
            <div key={name}>
              <span class="muted">{name}</span>
              <strong>{format(value(pointed ?? last) ?? 0)}</strong>
            </div>,
            <svg
              key={`${name} plot`}
              viewBox="0 0 100 100"
              preserveAspectRatio="none"
              role="img"
              aria-label={`${name} peaked at ${format(peak)}`}
              onPointerMove={follow}
              onPointerLeave={() => point(undefined)}
            >
              <polygon points={`0,100 ${line} 100,100`} />
              {stalled && <rect class="stall" x={x(moved)} width={100 - x(moved)} height="100" />}

              <polyline points={line} />
              {pointed && <path d={`M${x(pointed)} 0v100`} />}
            </svg>,
          ];
        })}
        <p class="axis">
          <span>{duration(start)}</span>
          <span>{duration(end)} into the test</span>
        </p>
      </div>
    </Card>
  );
}
