import { expect, test } from '@jest/globals';
import { runtimeConfiguration, snpGuest } from '../../egress/identity/configuration.fixture.ts';
import { generateSigningKey } from '../../egress/keys/signing-key.ts';
import { useHome } from '../terminal.fixture.ts';
import { Wallet } from '../wallet/wallet.ts';
import { factChanges } from './consent-screen.ts';
import { runtimeFacts } from './facts.ts';
import { chooseFolder } from './folder-choice.ts';
import { issueConsent } from './grant.ts';
import { chooseTrust, requireVouchedFor } from './terms.ts';

const home = useHome();
const place = { namespace: 'team', harness: 'main' };

function hardwarePod(generation = 'genoa', microcode = 70): any {
  const levels = { fmc: 0, bootloader: 9, tee: 0, snp: 20, microcode };
  return { identity: 'a'.repeat(64), platform: 'snp', tcb: { kind: 'snp', generation, levels } };
}

test('older firmware than last time is refused, and a new generation keeps the minimum of the other', () => {
  const first = chooseTrust(hardwarePod(), {}, undefined);
  expect(() => chooseTrust(hardwarePod('genoa', 69), {}, first)).toThrow('--min-tcb');
  expect(chooseTrust(hardwarePod('milan', 10), {}, first).minTcb).toMatchObject({
    snp: { genoa: { microcode: 70 }, milan: { microcode: 10 } },
  });
});

test('with nobody reading, a runtime on real hardware needs an earlier consent or a named publisher', () => {
  const key = generateSigningKey().publicKey;
  const signature = { publisher: key, name: 'main', serial: 1 };
  const pod = { ...hardwarePod(), configuration: { role: 'runtime' }, signature };
  const consenting = (wishes: object, earlier?: any) => () =>
    requireVouchedFor(pod, { ...chooseTrust(pod, wishes, earlier), harness: 'main' }, earlier);
  const toAnother = chooseTrust({ ...pod, identity: 'b'.repeat(64) }, {}, undefined);

  for (const attempt of [consenting({}), consenting({ agentPublisher: [key] }), consenting({}, toAnother)]) {
    expect(attempt).toThrow('--identity or --publisher');
  }
  expect(consenting({ publisher: [key] })).not.toThrow();
  expect(consenting({}, chooseTrust(pod, {}, undefined))).not.toThrow();
});

test("a new publisher does not inherit the old one's serial", () => {
  const [old, next] = [generateSigningKey().publicKey, generateSigningKey().publicKey];
  const signedBy = (publisher: string, serial: number) => ({ ...hardwarePod(), signature: { publisher, serial } });
  const first = chooseTrust(signedBy(old, 900), { publisher: [old] }, undefined);
  expect(chooseTrust(signedBy(next, 1), { publisher: [next], dropPublisher: [old] }, first)).toMatchObject({
    minSerial: 1,
    publishers: [{ key: next }],
  });
});

test('the key of a folder made on hardware never goes to a simulated pod', async () => {
  const wallet = await Wallet.create({ wallet: home('wallet.json') });
  const { enrolment, platformClass } = chooseFolder(wallet, place, hardwarePod(), undefined, {});
  const simulated = { ...hardwarePod(), platform: 'simulated' };
  // As a wallet restored from its seed would, knowing nothing of the enrolment.
  expect(wallet.folderKey(chooseFolder(wallet, place, simulated, enrolment, {}))).not.toEqual(
    wallet.folderKey({ enrolment, platformClass }),
  );

  const consent = issueConsent(
    wallet,
    { enrolment, platformClass, harness: 'main', ...chooseTrust(hardwarePod(), {}, undefined) },
    undefined,
  );
  const shown = { identity: 'a'.repeat(64), facts: {} };
  await wallet.update(place, () => ({ ...place, route: { kind: 'relay', address: 'relay:443' }, consent, shown }));
  expect(() => chooseFolder(wallet, place, simulated, enrolment, { acceptRestore: true })).toThrow(
    'never goes to a simulated pod',
  );
});

function* leafPaths(value: any, path: string[] = []): Generator<string[]> {
  if (typeof value !== 'object') yield path;
  else for (const [key, child] of Object.entries(value)) yield* leafPaths(child, [...path, key]);
}

test('a change to any field of the runtime shows as a difference', () => {
  const key = generateSigningKey().publicKey;
  const peer = {
    identities: ['a'.repeat(64)],
    publisher: key,
    name: 'mail',
    minSerial: 3,
    minTcb: { tdx: { evaluationDataNumber: 1 } },
  };
  const args = { '/to': { glob: 'a*' }, '/cc': { notGlob: 'b*' }, '/n': { equals: 1 } };
  const { runtime } = runtimeConfiguration({
    platform: 'snp',
    guests: [snpGuest],
    tools: [{ name: 'mail', url: 'https://mail:8443/mcp', peer }],
    limits: { tokensPerDay: 5 },
    policy: { rules: [{ name: 'r', tool: 'mail.*', when: 'attended', args, verdict: 'ask' }], redact: ['x+'] },
    auditors: [key],
  });
  const unseen = [...leafPaths(runtime)].filter((path) => {
    const changed = structuredClone(runtime);
    path.slice(0, -1).reduce((node, step) => node[step], changed)[path.at(-1)!] += 1;
    return factChanges(runtimeFacts(runtime), runtimeFacts(changed)).length === 0;
  });
  expect(unseen).toEqual([]);
});
