import * as z from 'zod';
import { serverNameSchema } from '../../crds/fields.ts';
import { runtimeSchema } from '../../crds/harness.ts';
import { peerPinSchema } from '../../crds/peer-pin.ts';

/** Holds the upstream's API key when `upstream.apiKey` is set. Its name is measured; its value is not. */
export const upstreamKeyVariable = 'HOLDFAST_UPSTREAM_KEY';

const { image, platform, guests, agentPolicy } = runtimeSchema.shape;
const { publisher, minSerial, minTcb } = peerPinSchema.shape;
const variableName = z.string().regex(/^[A-Za-z_]\w{0,127}$/, 'must be an environment variable name.');

const containerSchema = z.strictObject({
  image,
  /** The whole command line: it replaces the image's entry point. */
  command: z.array(z.string().max(4096)).min(1).max(128),
  env: z.record(variableName, z.string().max(4096)).default({}),
  /** NVIDIA GPUs passed through to it. */
  gpus: z.int().min(1).max(16).optional(),
});

const upstreamSchema = z
  .strictObject({
    /** A model's base URL (the part before `/chat/completions`), or a tool's MCP endpoint. */
    url: z.url({ protocol: /^https?$/ }).max(2048),
    /** Runs beside the front, inside the same VM. Without it the upstream is outside and can read requests. */
    container: containerSchema.optional(),
    apiKey: z.boolean().default(false),
    /** Top-level request fields to leave out, for a hosted model that refuses those it does not know. */
    dropFields: z.array(z.string().max(64)).max(16).optional(),
  })
  .superRefine(({ url, container }, context) => {
    const parsed = URL.parse(url);
    if (!parsed) return;
    const refuse = (message: string) => context.addIssue({ code: 'custom', path: ['url'], message });
    if (parsed.username || parsed.password || parsed.search || parsed.hash) {
      refuse('is shown to everyone who connects, so it may hold no credentials, query or fragment. Use apiKey.');
    }
    if (container && parsed.hostname !== '127.0.0.1') refuse('must name 127.0.0.1 when the upstream is a container.');
    if (container && ['8443', '8080'].includes(parsed.port)) refuse('may not use 8443 or 8080: the front has them.');
  });

const callersSchema = z
  .strictObject({
    /** Runtimes that this key signed are admitted, and believed when they name a holder. */
    publisher,
    minSerial,
    minTcb,
    /** Models only: admit every attested runtime as well, without believing whom it acts for. */
    anyRuntime: z.boolean().default(false),
  })
  .refine((callers) => callers.publisher !== undefined || callers.anyRuntime, {
    message: 'admits nobody. Set publisher, or for a model anyRuntime.',
  });

/** All of this is measured: changing any field changes the front's identity. */
export const frontConfigurationSchema = z.strictObject({
  name: serverNameSchema,
  image,
  platform,
  guests,
  agentPolicy,
  upstream: upstreamSchema,
  callers: callersSchema,
});

export type FrontConfiguration = z.output<typeof frontConfigurationSchema>;
