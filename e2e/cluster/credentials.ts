import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { stringify } from 'yaml';

export const nodeName = 'holdfast';

export interface Credentials {
  /** One self-signed certificate serves the API server and the kubelet, and is its own authority. */
  certificateFile: string;
  keyFile: string;
  serviceAccountKeyFile: string;
  tokenFile: string;
  certificate: string;
  adminToken: string;
  kubeletToken: string;
}

export async function createCredentials(dir: string, addresses: string[] = []): Promise<Credentials> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const certificateFile = join(dir, 'server.crt');
  const keyFile = join(dir, 'server.key');
  const names = [...['127.0.0.1', ...addresses].map((address) => `IP:${address}`), 'DNS:kubernetes.default.svc'];
  await execa`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=holdfast-local
    -addext subjectAltName=${names.join(',')} -keyout ${keyFile} -out ${certificateFile}`;

  const serviceAccountKeyFile = join(dir, 'service-account.key');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(serviceAccountKeyFile, privateKey.export({ type: 'sec1', format: 'pem' }));

  const tokenFile = join(dir, 'tokens.csv');
  const adminToken = randomBytes(24).toString('hex');
  const kubeletToken = randomBytes(24).toString('hex');
  await writeFile(
    tokenFile,
    `${adminToken},admin,admin,system:masters\n${kubeletToken},system:node:${nodeName},kubelet,system:nodes\n`,
  );

  const certificate = await readFile(certificateFile, 'utf8');
  return { certificateFile, keyFile, serviceAccountKeyFile, tokenFile, certificate, adminToken, kubeletToken };
}

export async function writeKubeconfig(
  file: string,
  { server, certificate, token }: { server: string; certificate: string; token: string },
): Promise<void> {
  const name = 'holdfast-local';
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority-data': btoa(certificate) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  await writeFile(file, stringify(kubeconfig), { mode: 0o600 });
}
