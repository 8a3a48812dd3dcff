import type { Environment } from "../api/schema";
import { bytes, type Labels, plural } from "../lib/format";
import { Card, Facts, Fold } from "../ui/layout";

function Listing({ title, of = {} }: { title: string; of?: Labels }) {
  const entries = Object.entries(of);
  if (entries.length === 0) return null;
  const summary = (
    <>
      <strong>{title}</strong> <span class="muted">{entries.length}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <div class="padded listing">
        <Facts of={entries} />
      </div>
    </Fold>
  );
}

export function EnvironmentCard({ environment }: { environment: Environment | null }) {
  if (!environment || Object.keys(environment).length === 0) {
    return (
      <Card title="Environment">
        <p class="muted">None was recorded.</p>
      </Card>
    );
  }
  const { versions, gpus = {}, cpus, memory_bytes, packages, variables } = environment;
  return (
    <Card title="Environment" flush>
      <div class="padded">
        <Facts
          of={[
            ...Object.entries({ ...gpus.versions, ...versions }),
            ["machine", cpus && `${plural(cpus, "CPU")}, ${bytes(memory_bytes ?? 0)}`],
            ...(gpus.devices ?? []).map(({ index = 0, name, arch }): [string, string] => [
              `GPU ${index}`,
              [name, arch].filter(Boolean).join(", "),
            ]),
            ["GPUs", gpus.gaps?.join("; ")],
          ]}
        />
      </div>
      <Listing title="Packages" of={packages} />
      <Listing title="Variables" of={variables} />
    </Card>
  );
}
