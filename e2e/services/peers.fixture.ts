import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runtimeSchema } from '../../crds/harness.ts';
import { frontConfigurationSchema } from '../../egress/front/configuration.ts';
import { createFront } from '../../egress/front/front.ts';
import type { Configuration } from '../../egress/identity/configuration.ts';
import { signIdentity } from '../../egress/identity/identity-signature.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { generateSigningKey, type SigningKey } from '../../egress/keys/signing-key.ts';
import { simulatedAttester } from '../../egress/ratls/attester.ts';
import { mailService } from './mail-server.ts';
import { Mailbox } from './mailbox.ts';
import { scriptedModel } from './scripted-model.ts';

export const testImage = `registry.example/holdfast@sha256:${'a'.repeat(64)}`;

export function signatureFor(configuration: Configuration, key: SigningKey, serial = 1): Promise<string> {
  const { role } = configuration;
  const name = role === 'runtime' ? 'main' : configuration.front.name;
  return signIdentity({ role, name, platform: 'simulated', identity: measure(configuration).digest, serial }, key);
}

/** `overrides` are fields of the runtime. */
export async function runtimeAttester(overrides: object, publisher?: SigningKey, serial?: number) {
  const runtime = runtimeSchema.parse({ image: testImage, platform: 'simulated', ...overrides });
  const configuration: Configuration = { role: 'runtime', runtime };
  const signature = publisher && (await signatureFor(configuration, publisher, serial));
  return { runtime, signature, attester: await simulatedAttester(configuration, signature) };
}

export interface FrontOptions {
  role: 'model' | 'tool';
  name: string;
  upstreamUrl: string;
  /** Signs the front, and is the publisher that it pins. */
  publisher: SigningKey;
  upstream?: object;
  callers?: object;
  apiKey?: string;
  port?: number;
}

/** A real front on the simulated platform, on a free loopback port. */
export async function startFront(options: FrontOptions) {
  const { role, name, publisher } = options;
  const front = frontConfigurationSchema.parse({
    name,
    image: testImage,
    platform: 'simulated',
    upstream: { url: options.upstreamUrl, container: { image: testImage, command: ['serve'] }, ...options.upstream },
    callers: { publisher: publisher.publicKey, ...options.callers },
  });
  const attester = await simulatedAttester({ role, front }, await signatureFor({ role, front }, publisher));
  const { server, close } = createFront(attester, options.apiKey);
  await once(server.listen(options.port ?? 0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const url = `https://127.0.0.1:${port}/${role === 'model' ? 'v1' : 'mcp'}`;
  return { url, port, server, close, identity: attester.identity };
}

/** The scripted model and the mail server, each behind a front, and a signed runtime that pins them. */
export async function startPeers(options: { runtime?: object; publisher?: SigningKey } = {}) {
  const { publisher = generateSigningKey() } = options;
  const mailFolder = mkdtempSync(join(tmpdir(), 'holdfast-mail-'));
  const mailbox = new Mailbox(mailFolder);
  const model = await scriptedModel().listen();
  const mail = await mailService(mailbox).listen();
  const modelFront = await startFront({ role: 'model', name: 'model', upstreamUrl: `${model.origin}/v1`, publisher });
  const mailFront = await startFront({ role: 'tool', name: 'mail', upstreamUrl: `${mail.origin}/mcp`, publisher });

  const peer = { publisher: publisher.publicKey };
  const pins = {
    model: { url: modelFront.url, name: 'scripted', peer },
    tools: [{ name: 'mail', url: mailFront.url, peer }],
  };
  return {
    ...(await runtimeAttester({ ...pins, ...options.runtime }, publisher)),
    publisher,
    model,
    mail,
    mailbox,
    mailFolder,
    modelFront,
    mailFront,
    async close() {
      await Promise.all([modelFront.close(), mailFront.close(), model.close(), mail.close()]);
      mailbox.close();
      rmSync(mailFolder, { recursive: true });
    },
  };
}
