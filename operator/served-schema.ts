import * as z from 'zod';
import { agentSpecSchema } from '../crds/agent.ts';
import { harnessSpecSchema } from '../crds/harness.ts';
import { holderSpecSchema } from '../crds/holder.ts';
import { agentStatusSchema, harnessStatusSchema, holderStatusSchema } from '../crds/status.ts';
import { ignoring, type ApiClient } from './kit/api-client.ts';
import { resources } from './resources.ts';

interface Shape {
  properties?: Record<string, Shape>;
  items?: Shape;
}

const expected = {
  Harness: { spec: harnessSpecSchema, status: harnessStatusSchema },
  Holder: { spec: holderSpecSchema, status: holderStatusSchema },
  Agent: { spec: agentSpecSchema, status: agentStatusSchema },
};

/** An old CRD would drop new fields in silence. Discovery is open to every service account, so this needs no right. */
export async function requireCurrentCrds(api: ApiClient): Promise<void> {
  const document = await api
    .request<{ components: { schemas: Record<string, Shape> } }>(`/openapi/v3/apis/${resources.agents.apiVersion}`)
    .catch(ignoring(404));
  const missing = Object.entries(expected).flatMap(([kind, parts]) => {
    const wanted = z.toJSONSchema(z.object(parts), { io: 'input', unrepresentable: 'any' }) as Shape;
    return missingFields(wanted, document?.components.schemas[`dev.holdfast.v1alpha1.${kind}`], kind);
  });
  if (missing.length > 0) {
    throw new Error(
      `The cluster's CRDs lack ${missing.slice(0, 5).join(', ')}. Upgrade the Helm release that has crds.install=true.`,
    );
  }
}

function missingFields(wanted: Shape, served: Shape | undefined, path: string): string[] {
  if (!served) return [path];
  if (wanted.items) return missingFields(wanted.items, served.items, path);
  return Object.entries(wanted.properties ?? {}).flatMap(([name, shape]) =>
    missingFields(shape, served.properties?.[name], `${path}.${name}`),
  );
}
