import type { V1RuntimeClass } from '@kubernetes/client-node';
import type { Guest, Platform } from '../../crds/peer-pin.ts';
import { knownReason, reasons } from '../../crds/reasons.ts';
import { writeYaml } from '../../crds/yaml-text.ts';
import { HttpRefusal, messageOf, UsageError } from '../failure.ts';
import { Cluster } from '../kube/cluster.ts';
import { pathOf, type StoredHarness } from '../kube/resources.ts';
import type { KubeOptions } from '../options.ts';
import { emit, table } from '../output.ts';
import { checks, RUNTIME_CLASSES, type Finding, type Needs } from './checks.ts';
import { chooseHarness } from './choose-harness.ts';
import { probe, type ProbeSettings } from './probe.ts';

export interface DoctorOptions extends KubeOptions {
  harness?: string;
  runtimeClass?: string;
  storageClass?: string;
  platform?: Platform;
  image?: string;
  probe?: boolean;
  memory?: string;
  wait: number;
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const cluster = await Cluster.connect(options);
  const spec = (await harnessToCheck(cluster, options.harness))?.spec;
  const image = options.image ?? spec?.runtime.image;
  if (options.probe && !image)
    throw new UsageError('There is no Harness to take the runtime image from. Pass --image.');
  const runtimeClass =
    options.runtimeClass ?? spec?.runtimeClassName ?? (await confidentialClass(cluster, options.platform));
  const needs: Needs = {
    runtimeClass,
    platform: options.platform ?? spec?.runtime.platform ?? (runtimeClass?.includes('tdx') ? 'tdx' : 'snp'),
    storageClass: options.storageClass ?? spec?.storage.storageClassName,
    nodeSelector: spec?.pod.nodeSelector,
  };

  const findings: (Finding & { check: string; guest?: Guest })[] = await Promise.all(
    Object.entries(checks).map(async ([check, run]) => ({ check, ...(await run(cluster, needs).catch(unchecked)) })),
  );
  if (options.probe && image) {
    findings.push({
      check: 'Probe',
      ...(await runProbe(cluster, { ...needs, image, spec, memory: options.memory, waitSeconds: options.wait })),
    });
  }

  const guests = findings.flatMap(({ guest }) => guest ?? []);
  const ok = findings.every(({ result }) => result !== 'failed');
  emit(options, { ok, checks: findings, guests }, () => {
    const report = table(
      findings.map(({ result, check, detail }) => [result === 'failed' ? 'FAILED' : result, check, detail]),
    );
    return guests.length > 0 ? `${report}\n\n${writeYaml({ guests }).trimEnd()}` : report;
  });
  if (!ok) process.exitCode = 1;
}

async function harnessToCheck(cluster: Cluster, name: string | undefined): Promise<StoredHarness | undefined> {
  const any = name ?? (await cluster.find<{ items: unknown[] }>(`${pathOf(cluster, 'harnesses')}?limit=1`))?.items[0];
  return any ? chooseHarness(cluster, name) : undefined;
}

async function confidentialClass(cluster: Cluster, platform: Platform | undefined): Promise<string | undefined> {
  const names = (await cluster.list<V1RuntimeClass>(RUNTIME_CLASSES)).map(({ metadata }) => metadata?.name ?? '');
  return names.find((name) => new RegExp(`^kata-qemu-(${platform ?? 'snp|tdx'})`).test(name));
}

function unchecked(error: unknown): Finding {
  if (!(error instanceof HttpRefusal)) throw error;
  return error.status === 403
    ? { result: 'warning', detail: `Not checked: ${error.message}` }
    : { result: 'failed', detail: error.message };
}

async function runProbe(cluster: Cluster, settings: ProbeSettings): Promise<Finding & { guest?: Guest }> {
  try {
    const { reason, guest } = await probe(cluster, settings);
    if (guest) {
      const detail =
        'A pod booted in the guest below. The host could have altered this answer: compare it with the measurement of the guest that you built.';
      return { result: 'ok', detail, guest };
    }
    if (reason === 'Ready')
      return { result: 'ok', detail: 'A pod became ready on a block volume. A simulated one needs no guests entry.' };
    return { result: 'failed', detail: `${reason}: ${reasons[knownReason(reason)]}` };
  } catch (error) {
    return { result: 'failed', detail: messageOf(error) };
  }
}
