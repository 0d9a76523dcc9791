export const key = `ed25519:${'A'.repeat(43)}`;

export const skillText = '---\nname: triage\ndescription: Sort mail.\n---\nRead each mail.\n';

export const harnessYaml = `
apiVersion: holdfast.dev/v1alpha1
kind: Harness
metadata: {name: main}
spec:
  replicas: 2
  holdersPerPod: 200
  maxWorkers: 16
  runtimeClassName: kata-qemu-snp
  storage: {size: 50Gi, storageClassName: fast}
  pod: {}
  signature: ""
  runtime:
    image: registry.example/holdfast-runtime@sha256:${'a'.repeat(64)}
    platform: snp
    guests: [{snp: {measurement: ${'b'.repeat(96)}}}]
    sealing: gocryptfs
    model: {url: "https://model.ai:8443/v1", name: qwen3-32b, contextWindow: 131072, peer: {identities: [${'c'.repeat(64)}]}}
    tools: [{name: mail, url: "https://mail.tools:8443/mcp", peer: {publisher: "${key}"}}]
    limits: {runsPerDay: 144, runTimeout: 15m, storage: 1Gi}
    policy: {rules: []}
    auditors: []
`;

export const holderYaml = `
apiVersion: holdfast.dev/v1alpha1
kind: Holder
metadata: {name: alice}
spec: {harness: main, publicKey: "${key}", paused: false, limits: {tokensPerDay: 2000000}}
`;

export const agentYaml = `
apiVersion: holdfast.dev/v1alpha1
kind: Agent
metadata: {name: inbox-triage-alice}
spec:
  holder: alice
  name: Inbox triage
  instructions: You triage the holder's mail.
  prompt: Triage what arrived since the last run.
  trigger: {feed: mail.changes}
  debounce: 2m
  minInterval: 10m
  runOnRequest: false
  skills: {triage: {SKILL.md: ${JSON.stringify(skillText)}}}
  tools: [mail]
  limits: {runsPerDay: 48}
  policy: {rules: []}
  paused: false
  signature: ""
`;

export const mailPolicyYaml = `default: allow
rules:
  - {name: no-outside-mail, tool: mail.send, args: {/to: {notGlob: "*@example.com"}}, verdict: deny}
  - {name: confirm-sends, tool: "mail.send*", when: unattended, verdict: ask}
`;

const envelope = (kind: string, name: string, spec: object) => ({
  apiVersion: 'holdfast.dev/v1alpha1',
  kind,
  metadata: { name },
  spec,
});

export const agent = (spec: object = {}, name = 'digest') =>
  envelope('Agent', name, { holder: 'alice', instructions: 'Summarise.', ...spec });

export const holder = (spec: object = {}, name = 'bob') =>
  envelope('Holder', name, { harness: 'main', publicKey: key, ...spec });

export const model = { url: 'https://model.ai/v1', name: 'qwen', peer: { publisher: key } };

export const harness = (runtime: object = {}, name = 'small', spec: object = {}) =>
  envelope('Harness', name, {
    runtime: { image: `runtime@sha256:${'a'.repeat(64)}`, platform: 'simulated', model, ...runtime },
    ...spec,
  });

const rule = (args: object) => ({ policy: { rules: [{ name: 'r', tool: 'mail.send', args, verdict: 'deny' }] } });
const tool = { name: 'mail', url: 'https://mail/mcp', peer: { publisher: key } };

/** Refused by zod and by the API server alike: what is wrong, the resource, the field, and words of the fix. */
export const wrongResources: [string, ReturnType<typeof envelope>, string, string][] = [
  ['a duration without a unit', agent({ trigger: { every: '30' } }), 'spec.trigger.every', '30m, 2h or 1h30m'],
  ['a negative duration', agent({ debounce: '-2m' }), 'spec.debounce', '30m, 2h or 1h30m'],
  ['an interval of zero', agent({ trigger: { every: '0s' } }), 'spec.trigger.every', 'between 1s and 366d'],
  ['an interval of years', agent({ trigger: { every: '90000h' } }), 'spec.trigger.every', 'between 1s and 366d'],
  ['a cron with a field dropped', agent({ trigger: { at: '17 * * FRI' } }), 'spec.trigger.at', '0 17 * * FRI'],
  ['a six-field cron', agent({ trigger: { at: '0 0 17 * * FRI' } }), 'spec.trigger.at', 'five-field'],
  ['an empty cron', agent({ trigger: { at: '' } }), 'spec.trigger.at', 'five-field'],
  [
    'two triggers',
    agent({ trigger: { every: '1h', at: '@daily' } }),
    'spec.trigger',
    'exactly one of every, at and feed',
  ],
  ['an empty trigger', agent({ trigger: {} }), 'spec.trigger', 'leave it out'],
  ['a zone without a cron', agent({ trigger: { every: '1h', timeZone: 'UTC' } }), 'spec.trigger.timeZone', 'Remove it'],
  [
    'an unknown zone',
    agent({ trigger: { at: '@daily', timeZone: 'Europe/Berln' } }),
    'spec.trigger.timeZone',
    'Europe/Berlin',
  ],
  ['a feed without a call', agent({ trigger: { feed: 'mail' } }), 'spec.trigger.feed', 'mail.changes'],
  ['a name that is a path', agent({ name: '../other' }), 'spec.name', 'no slash'],
  ['a name with a line break', agent({ name: 'a\nb' }), 'spec.name', 'control character'],
  ['a skill named like a path', agent({ skills: { '../x': {} } }), 'spec.skills', 'inbox-triage'],
  [
    'a pointer without its slash',
    agent(rule({ to: { glob: '*' } })),
    'spec.policy.rules[0].args',
    'Start it with a slash',
  ],
  ['a cut-off key', holder({ publicKey: 'ed25519:abc' }), 'spec.publicKey', '43 base64url'],
  ['an image by tag', harness({ image: 'runtime:latest' }), 'spec.runtime.image', 'pinned by digest'],
  ['hardware without a guest', harness({ platform: 'snp' }), 'spec.runtime.guests', 'doctor --probe'],
  [
    'a guest of another platform',
    harness({ platform: 'tdx', guests: [{ snp: { measurement: 'b'.repeat(96) } }] }),
    'spec.runtime.guests',
    'same platform',
  ],
  ['a peer without a pin', harness({ model: { ...model, peer: {} } }), 'spec.runtime.model.peer', 'no unattested mode'],
  ['a plain HTTP model', harness({ model: { ...model, url: 'http://m/v1' } }), 'spec.runtime.model.url', 'https URL'],
  ['two tools of one name', harness({ tools: [tool, tool] }), 'spec.runtime.tools', 'Rename'],
  ['a size in the wrong unit', harness({ limits: { storage: '1GB' } }), 'spec.runtime.limits.storage', '512Mi'],
  ['a size with no unit', harness({ limits: { storage: '10' } }), 'spec.runtime.limits.storage', 'between 1Mi'],
  ['a harness name that starts with a digit', harness({}, '1st'), '', 'starting with a letter'],
  ['a harness name of 64 characters', harness({}, 'h'.repeat(64)), '', 'at most 40'],
];
