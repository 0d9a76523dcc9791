import type { V1Pod } from '@kubernetes/client-node';
import { harnessSpecSchema, runtimeSchema, type Harness } from '../../crds/harness.ts';
import { parseInput } from '../../crds/parse-input.ts';
import { podSizeOf } from '../../crds/pod-size.ts';
import { measuredPod } from '../../egress/identity/measured-pod.ts';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { HttpRefusal, messageOf, Refusal } from '../failure.ts';
import { interruption } from '../interrupt.ts';
import type { Cluster } from '../kube/cluster.ts';
import { podPath } from '../kube/resources.ts';
import { NotYet, poll } from '../poll.ts';
import type { Needs } from './checks.ts';
import { whyNotRunning } from './diagnose.ts';
import { readReadiness, type Readiness } from './readiness.ts';

const NO_REGISTER = '0'.repeat(96);
const noGuest = {
  snp: [{ snp: { measurement: NO_REGISTER } }],
  tdx: [{ tdx: { mrtd: NO_REGISTER, rtmr1: NO_REGISTER, rtmr2: NO_REGISTER } }],
  simulated: [],
};

export interface ProbeSettings extends Needs {
  image: string;
  spec: Harness['spec'] | undefined;
  memory: string | undefined;
  waitSeconds: number;
}

/** Boots the runtime under a configuration that allows no guest, so that it says which one it found itself in. */
export async function probe(cluster: Cluster, settings: ProbeSettings): Promise<Readiness> {
  const signal = interruption();
  const created = await cluster.send<V1Pod>('POST', podPath(cluster), probePod(settings));
  const name = created.metadata?.name ?? '';
  try {
    return await poll(settings.waitSeconds, async () => {
      if (signal.aborted) throw new Refusal('Stopped.');
      const { status } = await cluster.get<V1Pod>(podPath(cluster, name));
      if (!status?.containerStatuses?.[0]?.state?.running)
        throw new NotYet(`Pod ${name} is not running: ${whyNotRunning(status)}`);
      const readiness = await readReadiness(cluster, name).catch((error: unknown) => {
        // Waiting brings no permission.
        throw error instanceof HttpRefusal ? error : new NotYet(messageOf(error));
      });
      if (readiness.reason === 'Starting') throw new NotYet(`Pod ${name} is starting.`);
      return readiness;
    });
  } finally {
    await cluster.send('DELETE', podPath(cluster, name));
  }
}

function probePod(settings: ProbeSettings) {
  const { platform, image, runtimeClass, storageClass, nodeSelector, memory, waitSeconds } = settings;
  const model = { url: 'https://model.invalid/v1', name: 'none', peer: { identities: ['0'.repeat(64)] } };
  const runtime = parseInput(runtimeSchema, { image, platform, guests: noGuest[platform], model });
  const variables = { HOLDFAST_OPERATOR_KEY: { value: generateSigningKey().publicKey } };
  const { annotations, spec } = measuredPod({ role: 'runtime', runtime }, { variables });
  const harness = settings.spec ?? parseInput(harnessSpecSchema, { runtime });
  // A guest's measurement depends on the size of its VM.
  const amounts = { ...podSizeOf(harness), ...(memory && { memory }) };
  const claim = {
    accessModes: ['ReadWriteOnce'],
    volumeMode: 'Block',
    storageClassName: storageClass,
    resources: { requests: { storage: '1Gi' } },
  };
  return {
    metadata: { generateName: 'holdfast-probe-', annotations, labels: { 'app.kubernetes.io/name': 'holdfast-probe' } },
    spec: {
      ...spec,
      containers: spec.containers.map((container) => ({
        ...container,
        resources: { requests: amounts, limits: amounts },
      })),
      runtimeClassName: runtimeClass,
      nodeSelector,
      tolerations: harness.pod.tolerations,
      imagePullSecrets: harness.pod.imagePullSecrets,
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 5,
      // In case this command is killed before it can delete the pod.
      activeDeadlineSeconds: waitSeconds + 60,
      volumes: [{ name: 'volume', ephemeral: { volumeClaimTemplate: { spec: claim } } }],
    },
  };
}
