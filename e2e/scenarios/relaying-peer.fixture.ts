import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCredentials } from '../cluster/credentials.ts';
import type { Site } from '../support/site.ts';

const program = `
  tls.createServer({ key: process.env.KEY, cert: process.env.CERT }, (caller) => {
    const genuine = tls.connect({ host: process.env.GENUINE, port: 8443, rejectUnauthorized: false });
    const received = [];
    caller.on('data', (chunk) => received.push(chunk));
    caller.on('close', () => console.log(Buffer.concat(received).toString('base64')));
    stream.pipeline(caller, genuine, caller, () => caller.destroy());
  }).listen(8443)`;

/** A peer that ends TLS itself and passes on the front `genuine`'s evidence, made for another connection. */
export async function applyRelayingPeer(site: Site, name: string, genuine: string) {
  const { certificate, keyFile } = await createCredentials(join(site.dir, name));
  const env = [`--env=KEY=${readFileSync(keyFile, 'utf8')}`, `--env=CERT=${certificate}`, `--env=GENUINE=${genuine}`];
  const image = `--image=${site.images['holdfast-demo']}`;
  const overrides = '--overrides={"spec": {"terminationGracePeriodSeconds": 0}}';
  await site.kubectl.run(
    'run',
    name,
    image,
    overrides,
    ...env,
    '--port=8443',
    '--expose',
    '--',
    'node',
    '--no-warnings',
    '-e',
    program,
  );
  await site.kubectl.run('wait', `pod/${name}`, '--for=condition=Ready', '--timeout=120s');
}

/** Everything that each finished connection sent to it. */
export async function bytesReceivedBy(site: Site, name: string): Promise<Buffer[]> {
  const lines = (await site.kubectl.run('logs', `pod/${name}`)).split('\n').filter(Boolean);
  return lines.map((line) => Buffer.from(line, 'base64'));
}
