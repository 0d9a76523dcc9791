import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { runtimeAttester, startFront, startPeers } from '../../e2e/services/peers.fixture.ts';
import { generateSigningKey } from '../keys/signing-key.ts';
import { pollFeed } from './feed.ts';
import type { PeerState } from './peer-health.ts';
import { Peers, type PeersOptions } from './peers.ts';
import {
  alice,
  behindFront,
  closedAfterTest,
  messagesTo,
  modelClient,
  patiently,
  publisher,
  recordingScope,
  until,
  upstream,
} from './proxy.fixture.ts';
import { Tools } from './tools.ts';

async function demo(options?: PeersOptions) {
  const world = closedAfterTest(await startPeers({ publisher }));
  const peers = closedAfterTest(new Peers(world.runtime, world.attester, options));
  return { ...world, peers, tools: new Tools(peers) };
}

function follow(tools: Tools, holder = alice) {
  const stop = new AbortController();
  closedAfterTest({ close: () => stop.abort() });
  const feed = { changes: [] as any[], states: [] as string[] };
  void pollFeed({
    tools,
    holder,
    source: 'mail.changes',
    cursor: undefined,
    signal: stop.signal,
    redact: (text) => text,
    hasRoom: () => true,
    onChanges: async (changes) => void feed.changes.push(...changes),
    onState: (state) => feed.states.push(state),
  });
  return feed;
}

const held = (mail: any) => messagesTo(mail, 'tools/call').filter(({ params }) => params.arguments.wait_seconds === 60);

describe('a peer receives no byte of a request', () => {
  const stranger = generateSigningKey().publicKey;
  const signed = publisher.publicKey;

  test.each([
    ['model', 'has another identity', { identities: ['0'.repeat(64)] }, 'IdentityNotPinned'],
    ['tool', 'has another identity', { identities: ['0'.repeat(64)] }, 'IdentityNotPinned'],
    ['model', 'was signed by another publisher', { publisher: stranger }, 'IdentityNotPinned'],
    ['tool', 'has too old a signature', { publisher: signed, minSerial: 2 }, 'SerialTooOld'],
  ] as const)('if, as a %s, it %s', async (role, _, pin, verdict) => {
    let requests = 0;
    const server = await upstream((_, response) => void (requests++, response.end()));
    const { peers, tools } = await behindFront(role, server.origin, { pin });
    if (role === 'tool') expect(await tools.list(alice, 'mail')).toMatchObject({ kind: 'unavailable' });
    else {
      const { scope, seen } = recordingScope();
      const response = await (await modelClient(peers, scope))();
      expect([response.status, await response.text(), seen.metered]).toEqual([
        502,
        expect.stringContaining(verdict),
        [],
      ]);
    }
    expect(peers.states().find((state) => state.role === role)).toMatchObject({ reachable: false, verdict });
    expect(requests).toBe(0);
  });

  test('if it is another model of the same publisher', async () => {
    const server = await upstream((_, response) => void response.end());
    const { peers } = await behindFront('model', server.origin, { front: { name: 'hosted' } });
    expect([await peers.reachable([]), peers.states()[0].verdict]).toEqual([false, 'IdentityNotPinned']);
  });

  test('if it is another tool of the same publisher, or a tool in the place of the model', async () => {
    const server = await upstream((_, response) => void response.end());
    const { peers } = await behindFront('tool', server.origin, { front: { name: 'calendar' } });
    expect(await peers.reachable(['mail'])).toBe(false);
    expect(peers.states().map(({ verdict }) => verdict)).toEqual(['RoleMismatch', 'IdentityNotPinned']);
  });
});

describe('peers', () => {
  test('are reachable only while the servers behind their fronts are up', async () => {
    const { peers, mail, model } = await demo();
    expect(await peers.reachable(['mail'])).toBe(true);
    expect(await peers.reachable(['calendar'])).toBe(false);
    await mail.close();
    await until(async () => !(await peers.reachable(['mail'])));
    expect(await peers.reachable([])).toBe(true);
    expect(peers.states()[1]).toMatchObject({ verdict: 'Attested', reason: 'PeerUnavailable' });
    await Promise.all([mail.listen(), model.close()]);
    await until(async () => !(await peers.reachable([])));
  });

  test('report each verdict once, with identity and upstream, and count responses', async () => {
    const verdicts: PeerState[] = [];
    const { peers, tools, mail, mailFront } = await demo({ onVerdict: (state) => verdicts.push(state) });
    mail.inject({ kind: '503', count: 1 });
    await tools.list(alice, 'mail');
    await tools.list(alice, 'mail');
    const upstream = { url: `${mail.origin}/mcp`, outside: false };
    expect(verdicts).toMatchObject([{ name: 'mail', verdict: 'Attested', identity: mailFront.identity, upstream }]);
    expect(peers.states()[1].responses).toEqual({ '2xx': 3, '3xx': 0, '4xx': 0, '5xx': 1, error: 0 });
  });

  test('say how many fronts would refuse an upgraded runtime', async () => {
    const { peers, runtime } = await demo();
    const next = { ...runtime, sealing: 'fscrypt' };
    expect(await peers.wouldLose((await runtimeAttester(next, publisher, 2)).attester)).toBe(0);
    expect(await peers.wouldLose((await runtimeAttester(next)).attester)).toBe(2);
  });

  test('are attested again when a connection is old, without cutting a held poll', async () => {
    const { tools, mail, mailbox, mailFront } = await demo({ maxConnectionAgeMs: 200 });
    let connections = 0;
    mailFront.server.on('secureConnection', () => connections++);
    const feed = follow(tools);
    await until(() => held(mail).length);
    const before = connections;
    await sleep(300);
    await tools.call(alice, 'mail', 'list', {}, patiently);
    expect(connections).toBeGreaterThan(before);
    mailbox.deliver({ subject: 'Late' });
    await until(() => feed.changes.length);
    expect(feed.states).toEqual(['Polling']);
  });
});

describe('a feed on the mail server', () => {
  test('misses and repeats nothing when the tool, and then its front, restart', async () => {
    const { tools, mail, mailbox, mailFront } = await demo();
    const feed = follow(tools);
    await until(() => held(mail).length);
    await mail.close();
    const ids = [mailbox.deliver({ subject: 'While the tool was down' })];
    await mail.listen();
    await until(() => feed.changes.length);

    await mailFront.close();
    ids.push(mailbox.deliver({ subject: 'While the front was down' }));
    const upstreamUrl = `${mail.origin}/mcp`;
    closedAfterTest(await startFront({ role: 'tool', name: 'mail', upstreamUrl, publisher, port: mailFront.port }));
    await until(() => feed.changes.length > 1);
    expect(feed.changes.map(({ id }) => id)).toEqual(ids);
  });

  test('shares one attested connection with those of 150 other holders', async () => {
    const { tools, mail, mailbox, mailFront } = await demo();
    let connections = 0;
    mailFront.server.on('secureConnection', () => connections++);
    const feeds = Array.from({ length: 151 }, () => follow(tools, generateSigningKey().publicKey));
    await until(() => held(mail).length === feeds.length);
    mailbox.deliver({ subject: 'To all' });
    await until(() => feeds.every(({ changes }) => changes.length === 1));
    expect(connections).toBe(1);
  });
});
