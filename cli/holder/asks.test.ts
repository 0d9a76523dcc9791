import { expect, test } from '@jest/globals';
import { definitionDigest } from '../../crds/agent.ts';
import { verifyDefinition } from '../../egress/keys/definition-signature.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';
import { definition, usePod, type ScriptedPod } from './pod.fixture.ts';

useHome();
let pod: ScriptedPod;
usePod((started) => (pod = started));

test('approving signs the text that was shown, whatever digest the pod gave', async () => {
  const publicKey = await pod.enrol();
  const id = pod.ask({
    kind: 'definition',
    origin: 'cluster',
    definition: definition(),
    digest: 'f'.repeat(64),
    paused: false,
  });
  expect((await holdfast('approve', id.slice(0, 12))).code).toBe(2);
  expect(pod.sent('answer')).toEqual([]);

  expect((await holdfast('approve', id.slice(0, 12), '--yes')).stderr).toContain('+ You triage mail.');
  expect(await verifyDefinition(pod.sent('answer')[0].signature)).toMatchObject({
    signer: publicKey,
    claims: { digest: definitionDigest(definition()), holder: publicKey },
  });
});

test('denying signs nothing, and an answered ask is gone', async () => {
  await pod.enrol();
  const id = pod.propose();
  expect(await holdfastJson('asks')).toMatchObject([{ id, kind: 'definition' }]);
  await holdfast('deny', id);
  expect(pod.sent('answer')).toEqual([{ id, approve: false, at: expect.any(Number) }]);
  expect(await holdfast('deny', id)).toMatchObject({ code: 1, stderr: expect.stringContaining('No open ask') });
});

test('a change is shown as a difference, with hidden text spelled out', async () => {
  await pod.enrol();
  pod.addAgent({ instructions: 'Read mail.\nNever send.\n' });
  const { stdout } = await holdfast(
    'asks',
    pod.propose({ instructions: 'Read mail.\nSend.\u001b[2K\r\u{e0041}\u202e\n' }),
  );
  expect(stdout).toContain('  - Never send.\n  + Send.\\u{1b}[2K\\u{d}\\u{e0041}\\u{202e}\n');
  expect(stdout).toContain('agent.yaml (unchanged)');
});

test('a held call shows its exact arguments and the rule', async () => {
  await pod.enrol();
  const id = pod.ask({
    kind: 'call',
    agent: 'A',
    tool: 'mail.send',
    args: { to: 'x@example.org' },
    rule: 'confirm',
    authority: 'holder',
  });
  const { stdout } = await holdfast('asks', id);
  expect(stdout).toContain('"to": "x@example.org"');
  expect(stdout).toContain('Rule "confirm" of your policy');
});
