import { spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { initPid } from '../cluster/namespaces.ts';
import { nodeAddress } from '../cluster/node-programs.ts';
import type { Site } from '../support/site.ts';

export interface RealModel {
  url: URL;
  name: string;
  apiKey?: string;
}

export function realModelFrom({ MODEL_URL, MODEL_NAME, MODEL_API_KEY }: NodeJS.ProcessEnv): RealModel | undefined {
  if (!MODEL_URL) {
    if (MODEL_NAME || MODEL_API_KEY) throw new Error('MODEL_NAME and MODEL_API_KEY need MODEL_URL. Set it too.');
    return undefined;
  }
  const url = URL.parse(MODEL_URL);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Error('MODEL_URL must be the base URL of an OpenAI-compatible API, such as http://localhost:8000/v1.');
  }
  if (!MODEL_NAME) throw new Error('Set MODEL_NAME to the name by which MODEL_URL knows the model.');
  return { url, name: MODEL_NAME, apiKey: MODEL_API_KEY };
}

async function openOutlet(site: Site, { hostname, port, protocol }: URL): Promise<void> {
  const lifetime = join(site.dir, 'outlet');
  await writeFile(lifetime, '');
  const pid = String(await initPid());
  const target = [hostname.replace(/^\[|\]$/g, ''), port || (protocol === 'https:' ? '443' : '80')];
  const outlet = [process.execPath, join(import.meta.dirname, 'outlet.ts'), pid, ...target, lifetime];
  spawn('nsenter', ['--target', pid, '--pid', ...outlet], { detached: true, stdio: 'ignore' }).unref();
}

/** Applies a front whose upstream is outside the cluster. */
export async function applyRealModel(site: Site, { url, apiKey }: RealModel): Promise<void> {
  const { isolated } = site.cluster.driver;
  const upstream = new URL(url);
  // A name is kept, since a certificate is for the name.
  const isAddress = url.hostname === 'localhost' || url.hostname.startsWith('[') || isIP(url.hostname) > 0;
  if (isolated) await openOutlet(site, url);
  if (isolated && isAddress) upstream.hostname = nodeAddress;

  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'model' }, stringData: { apiKey } };
  if (apiKey) await site.kubectl.apply([secret]);
  await site.applyFront('model', {
    upstream: { url: upstream.href, apiKey: Boolean(apiKey) },
    ...(apiKey && { 'pod.apiKeySecret': 'model' }),
  });
  if (isolated && !isAddress) {
    const hostAliases = [{ ip: nodeAddress, hostnames: [url.hostname] }];
    await site.kubectl.patch('deployment/model', { spec: { template: { spec: { hostAliases } } } });
  }
}
