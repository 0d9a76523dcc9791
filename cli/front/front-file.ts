import * as z from 'zod';
import { objectNameSchema } from '../../crds/fields.ts';
import { harnessSpecSchema } from '../../crds/harness.ts';
import { frontConfigurationSchema } from '../../egress/front/configuration.ts';

const podSchema = harnessSpecSchema.shape.pod.unwrap().extend({
  replicas: z.int().min(0).max(256).default(1),
  runtimeClassName: objectNameSchema.optional(),
  /** The Secret whose `apiKey` entry the front sends upstream. */
  apiKeySecret: objectNameSchema.optional(),
  /** For AMD's and Intel's certificates, where the cluster has a mirror. */
  amdUrl: z.url().optional(),
  intelUrl: z.url().optional(),
  /** On a closed network: the ConfigMap whose `collateral` entry holds those certificates. */
  collateralConfigMap: objectNameSchema.optional(),
});

/** A front's measured configuration, and under `pod` what Kubernetes needs besides. */
export const frontFileSchema = frontConfigurationSchema
  .extend({ role: z.enum(['model', 'tool']), pod: podSchema.prefault({}) })
  .superRefine(({ role, platform, guests, upstream, callers, pod }, context) => {
    const refuse = (path: string, message: string) =>
      context.addIssue({ code: 'custom', path: path.split('.'), message });
    if (role === 'tool' && callers.anyRuntime) {
      refuse('callers.anyRuntime', 'is for models. A tool acts for a holder, so it needs a publisher to believe.');
    }
    if (upstream.apiKey !== (pod.apiKeySecret !== undefined)) {
      refuse('pod.apiKeySecret', 'and upstream.apiKey go together. Set both, or neither.');
    }
    if (platform === 'simulated') return;
    if (guests.length === 0 || !guests.every((guest) => guest[platform])) {
      refuse('guests', `must list at least one guest, each of them ${platform}. "holdfast doctor --probe" prints one.`);
    }
    if (!pod.runtimeClassName) refuse('pod.runtimeClassName', `is missing. Name one, such as kata-qemu-${platform}.`);
  });

export type FrontFile = z.output<typeof frontFileSchema>;
