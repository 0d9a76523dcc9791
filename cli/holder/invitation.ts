import * as z from 'zod';
import { digestSchema, publicKeySchema } from '../../gateway/api/ids.ts';
import { UsageError } from '../failure.ts';

const VERSION = '1';
const MAX_LINK_LENGTH = 4096;

const label = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);
const keys = z.array(publicKeySchema).max(16);

const invitationSchema = z.object({
  relay: z.string().min(1),
  namespace: label,
  harness: label,
  /** The pod must have this identity, or be signed by one of `runtimePublishers`. */
  identity: digestSchema,
  runtimePublishers: keys,
  agentPublishers: keys,
});

/** It holds no secret and grants nothing. It must only arrive unaltered, since it says whom to trust. */
export type Invitation = z.infer<typeof invitationSchema>;

export function formatInvitation({ relay, namespace, harness, identity, ...trusted }: Invitation): string {
  // Semicolons and ampersands would need quoting in a shell, so the parts are path segments.
  const parts = [
    `v${VERSION}`,
    namespace,
    harness,
    identity,
    ...trusted.runtimePublishers.map((key) => `runtimes=${key}`),
    ...trusted.agentPublishers.map((key) => `agents=${key}`),
  ];
  return `holdfast://${relay}/${parts.join('/')}`;
}

export function parseInvitation(link: string): Invitation {
  const [scheme, , relay, version = '', namespace, harness, identity, ...parts] = link
    .slice(0, MAX_LINK_LENGTH)
    .trim()
    .split('/');
  if (scheme === 'holdfast:' && /^v\d+$/.test(version) && version !== `v${VERSION}`) {
    throw new UsageError('This invitation was made by a newer Holdfast. Upgrade.');
  }
  const named = (role: string) =>
    parts.flatMap((part) => (part.startsWith(`${role}=`) ? part.slice(role.length + 1) : []));
  const [runtimePublishers, agentPublishers] = [named('runtimes'), named('agents')];
  const { data } = invitationSchema.safeParse({
    relay,
    namespace,
    harness,
    identity,
    runtimePublishers,
    agentPublishers,
  });
  if (
    !data ||
    scheme !== 'holdfast:' ||
    version !== `v${VERSION}` ||
    runtimePublishers.length + agentPublishers.length < parts.length
  ) {
    throw new UsageError(
      'That is not a whole invitation. Copy all of the link that starts with holdfast://, as one line.',
    );
  }
  return data;
}
