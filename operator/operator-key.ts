import { randomBytes } from 'node:crypto';
import { signingKeyFromSeed, type SigningKey } from '../egress/keys/signing-key.ts';
import { ignoring, type ApiClient } from './kit/api-client.ts';
import { resources } from './resources.ts';

export const KEY_SECRET = 'holdfast-operator-key';

type Secret = { data?: { seed?: string } };

/** The operator makes this Secret, not Helm, so it outlives the release and running pods still know the next install. */
export async function loadOperatorKey(api: ApiClient, namespace: string): Promise<SigningKey> {
  const read = () => api.get<Secret>(resources.secrets, { namespace, name: KEY_SECRET });
  const fresh = { metadata: { name: KEY_SECRET }, immutable: true, data: { seed: randomBytes(32).toString('base64') } };
  const secret =
    (await read()) ??
    (await api.create<Secret>(resources.secrets, namespace, fresh).catch(ignoring(409))) ??
    (await read());
  const seed = Buffer.from(secret?.data?.seed ?? '', 'base64');
  if (seed.length !== 32) {
    throw new Error(
      `The Secret ${namespace}/${KEY_SECRET} needs 32 bytes under "seed". Restore it, or delete it to make a new key.`,
    );
  }
  return signingKeyFromSeed(seed);
}
