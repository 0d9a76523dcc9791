import * as z from 'zod';
import type { Guest, PeerPin, Runtime } from '../../crds/harness.ts';
import type { Policy, Rule } from '../../crds/policy.ts';
import type { Candidate } from '../../egress/identity/attested.ts';
import type { Overview } from '../../gateway/api/holder.ts';
import { Refusal } from '../failure.ts';
import { quantity } from '../output.ts';
import type { Facts } from '../wallet/enrolment.ts';
import type { Terms } from './grant.ts';

export const SIMULATED_WARNING =
  'This pod is not a confidential VM. Whoever runs the machine can read your folder and everything that your agents do.';

const platforms: Record<Runtime['platform'], string> = {
  snp: 'An AMD SEV-SNP confidential VM',
  tdx: 'An Intel TDX confidential VM',
  simulated: 'SIMULATED: no protection from the host',
};

const sealings: Record<Runtime['sealing'], string> = {
  gocryptfs: 'Encrypted with gocryptfs, which also detects altered contents',
  fscrypt: 'Encrypted with fscrypt, which does not detect altered contents',
};

export function runtimeOf({ configuration }: Candidate): Runtime {
  if (configuration.role !== 'runtime') throw new Refusal(`That pod is a ${configuration.role}, not a harness.`);
  return configuration.runtime;
}

/** Every field of the runtime shows here, so that no change of identity can pass as "no difference". */
export function runtimeFacts(runtime: Runtime, running?: Pick<Overview, 'plugins' | 'peers'>): Facts {
  const { model, limits } = runtime;
  const upstream = (role: 'model' | 'tool', name: string) =>
    running
      ? [describeUpstream(running.peers.find((peer) => peer.role === role && (role === 'model' || peer.name === name)))]
      : [];
  return {
    Platform: [platforms[runtime.platform], ...runtime.guests.map(describeGuest)],
    Image: [runtime.image, `Started under Kata agent policy ${runtime.agentPolicy}`],
    ...(running && { Plugins: [describePlugins(running.plugins).summary, `Tree ${running.plugins.digest}`] }),
    Folder: [sealings[runtime.sealing], `Up to ${limits.storage}; sessions are kept for ${limits.sessionRetention}`],
    Model: [
      `${model.name} at ${model.url}`,
      `${model.contextWindow} tokens of context, ${model.maxOutputTokens} in a reply`,
      ...describePin(model.peer),
      ...upstream('model', model.name),
    ],
    ...Object.fromEntries(
      runtime.tools.map(({ name, url, peer }) => [
        `Tool ${name}`,
        [url, ...describePin(peer), ...upstream('tool', name)],
      ]),
    ),
    Limits: [
      `${quantity(limits.runsPerDay, 'run')} a day for each agent, each of up to ${limits.runTimeout} and ${limits.workerMemory}`,
      limits.tokensPerDay ? `${limits.tokensPerDay} tokens a day` : 'No cap of its own on tokens',
    ],
    'Its policy': describePolicy(runtime.policy),
    Auditors:
      runtime.auditors.length === 0
        ? ['None: only you can read your ledger']
        : runtime.auditors.map((key) => `${key} can read your ledger, tool arguments included`),
  };
}

export function termsFacts({ publishers, minSerial, minTcb, policy, identities }: Terms): Facts {
  const trust = publishers.flatMap(({ key, runtimes, agents }) => [
    ...(runtimes ? [`${key} may replace this runtime without asking you`] : []),
    ...(agents ? [`${key} may add and change your agents without asking you`] : []),
  ]);
  if (publishers.some(({ runtimes }) => runtimes)) trust.push(`A runtime must have serial ${minSerial} or later`);
  return {
    Identity: identities.map((identity, index) => (index === 0 ? identity : `${identity} (accepted in advance)`)),
    Publishers: trust.length > 0 ? trust : ['None: each upgrade and each agent needs your approval'],
    ...(minTcb && { Firmware: [`No older than ${JSON.stringify(minTcb)}`] }),
    'Your policy': policy ? describePolicy(policy) : ['None'],
  };
}

const treeSchema = z.object({ dsh: z.string(), routine: z.array(z.string()), chat: z.array(z.string()) });

export function describePlugins({ digest, tree }: Overview['plugins']) {
  const { dsh, routine, chat } = treeSchema.parse(tree);
  return {
    digest,
    routine,
    chat,
    summary: `dsh ${dsh}, with ${routine.length} plugins in runs and ${chat.length} in chat`,
  };
}

function describeGuest({ snp, tdx }: Guest): string {
  return `Guest ${Object.entries({ ...snp, ...tdx })
    .map(([register, value]) => `${register} ${value}`)
    .join(', ')}`;
}

function describePin({ identities = [], publisher, name, minSerial, minTcb }: PeerPin): string[] {
  const signed = [`signed by ${publisher}`, name && `as ${name}`, minSerial && `with serial ${minSerial} or later`];
  const proofs = [
    ...identities.map((identity) => `identity ${identity}`),
    ...(publisher ? [signed.filter(Boolean).join(' ')] : []),
  ];
  return [
    ...proofs.map((proof, index) => `${index === 0 ? 'Must be' : 'or'} ${proof}`),
    ...(minTcb ? [`on firmware no older than ${JSON.stringify(minTcb)}`] : []),
  ];
}

export function describeUpstream(peer: Overview['peers'][number] | undefined): string {
  if (!peer?.upstream) return 'Not reached yet, so it is unknown whether it passes requests out of its pod';
  if (!peer.upstream.outside) return 'Requests stay inside its pod';
  return `Passes requests out of its pod to ${peer.upstream.url}, which CAN READ them`;
}

function describePolicy(policy: Policy): string[] {
  const others = policy.rules.length > 0 ? 'any other tool call' : 'every tool call';
  return [
    ...policy.rules.map(describeRule),
    `${verbs[policy.default]} ${others}`,
    ...policy.redact.map((pattern) => `Hide text that matches ${pattern} from the model`),
  ];
}

const verbs = { allow: 'Allow', ask: 'Ask you before', deny: 'Deny' };
const occasions = { always: '', attended: ' in chat', unattended: ' in unattended runs' };

function describeRule({ name, tool, when = 'always', args = {}, verdict }: Rule): string {
  const conditions = Object.entries(args).map(([pointer, { equals, glob, notGlob }]) => {
    if (glob !== undefined) return `${pointer} matches ${JSON.stringify(glob)}`;
    return notGlob === undefined
      ? `${pointer} is ${JSON.stringify(equals)}`
      : `${pointer} does not match ${JSON.stringify(notGlob)}`;
  });
  return `${verbs[verdict]} ${tool}${occasions[when]}${conditions.length > 0 ? ` if ${conditions.join(' and ')}` : ''} (${name})`;
}
