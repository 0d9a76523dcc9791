import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { policySchema } from '../crds/policy.ts';
import { script } from '../e2e/services/script.ts';
import { generateSigningKey, type SigningKey } from '../egress/keys/signing-key.ts';
import { LedgerReader } from './api/ledger-reader.ts';
import { TestHarness, type TestHolder } from './gateway.fixture.ts';
import { describeMounted } from './volume/volume.fixture.ts';

const send = (to: string) => ({ tool: 'mail.send', args: { to, subject: 'Hi', body: 'Hello.' } });
const confirm = { rules: [{ name: 'confirm-sends', tool: 'mail.send', verdict: 'ask' }] };

describeMounted('policy', () => {
  const auditor = generateSigningKey();
  let harness: TestHarness;
  beforeAll(async () => {
    const rules = [
      { name: 'no-outside-mail', tool: 'mail.send', args: { '/to': { notGlob: '*@example.com' } }, verdict: 'deny' },
    ];
    harness = await TestHarness.start({ policy: { rules }, auditors: [auditor.publicKey] });
  });
  afterAll(() => harness.close());

  const sent = (holder: TestHolder) =>
    holder.requestsTo('mail', '"send"').map(({ body }) => JSON.parse(body).params.arguments.to);
  async function decisions(holder: TestHolder, key: SigningKey) {
    const { lines } = await holder.pod.control.call('ledger', { holder: holder.holder, after: 0, limit: 1000 });
    const reader = new LedgerReader({ key });
    const entries = await reader.read(lines, 'pod');
    expect(reader.finish().problems).toEqual([]);
    return entries.filter((entry) => entry.kind === 'decision');
  }

  test('the strictest tier wins, the model is told why, and an auditor can read the reason', async () => {
    const alice = await harness.enrol({
      policy: policySchema.parse({ rules: [{ name: 'no-writes', tool: 'write', verdict: 'deny' }] }),
    });
    const prompt = script(send('eve@example.org'), send('bob@example.com'));
    await alice.declare({ prompt, policy: { rules: [{ name: 'anything', tool: '*', verdict: 'allow' }] } });
    await alice.run();
    expect(sent(alice)).toEqual(['bob@example.com']);
    const last = JSON.parse(alice.requestsTo('model').at(-1)!.body);
    expect(JSON.stringify(last.messages)).toContain('no-outside-mail');
    expect(last.tools.map((tool: any) => tool.function.name)).not.toContain('write');
    expect(await decisions(alice, auditor)).toMatchObject([
      {
        tool: 'mail.send',
        verdict: 'deny',
        allowed: false,
        rule: 'no-outside-mail',
        authority: 'harness',
        args: { to: 'eve@example.org' },
      },
      { tool: 'mail.send', verdict: 'allow', allowed: true, agent: 'Triage' },
    ]);
  });

  test('an approval lets that exact call through once, for that agent, in a follow-up run', async () => {
    const alice = await harness.enrol();
    await alice.declare({ prompt: script(send('bob@example.com')), policy: confirm });
    await alice.declare({ name: 'Other', prompt: script(send('bob@example.com')), policy: confirm });
    await alice.run();
    await alice.run();
    const [ask, ...others] = await alice.asks();
    expect([others, sent(alice)]).toEqual([[], []]);

    await alice.answer(ask.id, true);
    await alice.run('Other');
    expect(sent(alice)).toEqual([]);

    // The follow-up run tries other arguments, the approved call, and the approved call again.
    const greedy = script(send('carol@example.com'), send('bob@example.com'), send('bob@example.com'));
    await alice.declare({ prompt: greedy, policy: confirm });
    await alice.dispatch();
    await alice.ended();
    expect(sent(alice)).toEqual(['bob@example.com']);
    const own = (await decisions(alice, alice.key)).filter(({ agent }) => agent === 'Triage');
    expect(own.slice(2).map(({ allowed }) => allowed)).toEqual([false, true, false]);
    expect(own.at(-2)!.ask).toBe(ask.id);
    expect((await alice.agent())!.record.request).toBeUndefined();
  });

  test('a secret in a mail reaches neither the model nor the session log', async () => {
    const alice = await harness.enrol();
    const secret = `ghp_${'aB3dE5gH7j'.repeat(4).slice(0, 36)}`;
    const id = harness.peers.mailbox.deliver({ subject: 'Keys', body: `Use ${secret} and PIN-4711 today.` });
    await alice.declare({ prompt: script({ tool: 'mail.read', args: { id } }), policy: { redact: ['PIN-[0-9]+'] } });
    const run = await alice.run();
    for (const seen of [alice.requestsTo('model').at(-1)!.body, await alice.transcript(run.id)]) {
      expect(seen).toContain('today');
      expect(seen).not.toMatch(/ghp_aB3|4711/);
    }
  });
});
