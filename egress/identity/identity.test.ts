import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parse as parseToml } from 'smol-toml';
import { capturedFile, capturedJson, capturedNames, describeCaptured } from '../evidence/captured.fixture.ts';
import { minimumOf, type Tcb } from '../evidence/tcb.ts';
import { generateSigningKey } from '../keys/signing-key.ts';
import { describeCandidate } from './attested.ts';
import { frontConfiguration, image, runtimeConfiguration, snpGuest, someKey } from './configuration.fixture.ts';
import { signIdentity } from './identity-signature.ts';
import { configurationIn, decodeInitdata, encodeInitdata, initdataDigest, launchDataOf, measure } from './initdata.ts';
import { checkPin } from './pin.ts';

const onHardware = { platform: 'snp', guests: [snpGuest] };

describe('an identity', () => {
  // Consents and pins name these. If this fails, undo the change: it belongs in a new agentPolicy version.
  test('never drifts', () => {
    const container = { image: image('vllm'), command: ['vllm', 'serve'], env: { B: 'é', A: '1' }, gpus: 1 };
    const upstream = { url: 'http://127.0.0.1:8000/v1', apiKey: true, container };
    const configurations = [
      runtimeConfiguration(onHardware),
      frontConfiguration(),
      frontConfiguration({ ...onHardware, upstream }),
    ];
    expect(configurations.map((configuration) => measure(configuration).digest)).toEqual([
      '80ecc4780cabec17180368e4cdc03a4f6ced2aadbf1520475fc5998a6ef71da5',
      'f29bcdbdeaf6d26aa4060ee021b971c94329448553d09258499713007f572d84',
      '088b20e546c5ccf95ca59b2e70fa8f6be295e977f117d61cce71a24b4a9b9be7',
    ]);
  });

  test('changes with every value in the runtime', () => {
    const configuration = runtimeConfiguration({
      ...onHardware,
      tools: [{ name: 'mail', url: 'https://mail:8443/mcp', peer: { identities: ['c'.repeat(64)], minSerial: 1 } }],
      policy: { rules: [{ name: 'no', tool: 'mail.send', verdict: 'deny' }] },
      auditors: [someKey],
    });
    const variants = (value: any): unknown[] =>
      typeof value === 'object'
        ? Object.keys(value).flatMap((key) =>
            variants(value[key]).map((changed) => Object.assign(structuredClone(value), { [key]: changed })),
          )
        : [typeof value === 'boolean' ? !value : value + 1];
    const runtimes = variants(configuration.runtime).filter((runtime: any) => runtime.agentPolicy === 'v1');
    const digests = [configuration.runtime, ...runtimes].map((runtime) => measure({ role: 'runtime', runtime }).digest);
    expect(digests.length).toBeGreaterThan(20);
    expect(new Set(digests).size).toBe(digests.length);
  });

  test('does not change with the order of keys, or when defaults are written out', () => {
    const reversed = (configuration: unknown) =>
      JSON.parse(JSON.stringify(configuration), (_key, value) =>
        typeof value === 'object' && !Array.isArray(value)
          ? Object.fromEntries(Object.entries(value).reverse())
          : value,
      );
    const container = { image: image('vllm'), command: ['vllm'], env: { A: '1', B: '2' } };
    const front = frontConfiguration({ upstream: { url: 'http://127.0.0.1:8000', container } });
    expect(measure(reversed(front))).toEqual(measure(front));
    const explicit = runtimeConfiguration({ sealing: 'gocryptfs', tools: [] });
    expect(measure(reversed(explicit))).toEqual(measure(runtimeConfiguration()));
  });

  test('differs between a model and a tool', () => {
    expect(measure({ ...frontConfiguration(), role: 'tool' }).digest).not.toBe(measure(frontConfiguration()).digest);
  });
});

describe('initdata', () => {
  test('is TOML with the same two entries whatever text it holds, and gives its configuration back', async () => {
    const nasty = fc.array(fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom("'''", '"""', '\\', '\r\n', '\0')));
    const property = fc.property(nasty, (parts) => {
      const container = { image: image('vllm'), command: ['echo', parts.join('')] };
      const configuration = frontConfiguration({ upstream: { url: 'http://127.0.0.1:8000', container } });
      const { initdata } = measure(configuration);
      const { data } = parseToml(initdata) as any;
      expect(Object.keys(data)).toEqual(['holdfast.json', 'policy.rego']);
      expect(JSON.parse(data['holdfast.json'])).toEqual(configuration);
      expect(configurationIn(decodeInitdata(encodeInitdata(initdata)))).toEqual(configuration);
    });
    await fc.assert(property, { seed: 4 });
  });

  test('is refused unless its policy is the one that its configuration generates', () => {
    const { initdata } = measure(runtimeConfiguration());
    for (const changed of [
      initdata.replace('ExecProcessRequest := false', 'ExecProcessRequest := true'),
      initdata.replace('"image": "registry', '"image": "elsewhere'),
      initdata.replace('"agentPolicy":"v1"', '"agentPolicy":"v2"'),
      `${initdata}"cdh.toml" = ''\n`,
      '',
    ]) {
      expect(() => configurationIn(changed)).toThrow(expect.objectContaining({ reason: 'ConfigurationInvalid' }));
    }
  });

  test('is refused past its limit, packed or not', () => {
    const container = { image: image('vllm'), command: Array(100).fill('x'.repeat(4000)) };
    expect(() => measure(frontConfiguration({ upstream: { url: 'http://127.0.0.1:8000', container } }))).toThrow(
      'larger than',
    );
    expect(() => decodeInitdata(encodeInitdata('x'.repeat(1 << 24)))).toThrow('initdata');
  });
});

describeCaptured("initdata from Confidential Containers' tests", () => {
  test.each(capturedNames('initdata-'))('%s gives its digest', (name) => {
    const { algorithm, digest, snpHostData, tdxMrConfigId } = capturedJson(name, 'expected.json');
    expect(initdataDigest(decodeInitdata(capturedFile(name, 'annotation.txt').toString()), algorithm)).toBe(digest);
    expect([launchDataOf(digest, 'snp'), launchDataOf(digest, 'tdx')]).toEqual([snpHostData, tdxMrConfigId]);
  });
});

describe('a pin', () => {
  const publisher = generateSigningKey();
  const pin = {
    role: 'model',
    platformClass: 'hardware',
    publishers: [publisher.publicKey],
    name: 'qwen',
    minSerial: 5,
  } as const;

  async function candidate(claims: object = {}, overrides: object = onHardware, key = publisher) {
    const configuration = frontConfiguration(overrides);
    const { initdata, digest: identity } = measure(configuration);
    const { name, platform } = configuration.front;
    return describeCandidate(
      initdata,
      await signIdentity({ role: 'model', name, platform, identity, serial: 5, ...claims }, key),
    );
  }

  test("admits its publisher's signature, or the digest itself", async () => {
    expect(checkPin(await candidate(), pin)).toBeUndefined();
    const old = await candidate({ serial: 1 });
    expect(checkPin(old, { ...pin, identities: [old.identity] })).toBeUndefined();
  });

  test.each<[string, string, () => Promise<any>]>([
    ['an older serial', 'SerialTooOld', () => candidate({ serial: 4 })],
    ['another publisher', 'IdentityNotPinned', () => candidate({}, onHardware, generateSigningKey())],
    ['another name', 'IdentityNotPinned', () => candidate({}, { ...onHardware, name: 'other' })],
    [
      'a name that is not its own',
      'IdentityNotPinned',
      () => candidate({ name: 'qwen' }, { ...onHardware, name: 'other' }),
    ],
    ["another identity's signature", 'IdentityNotPinned', () => candidate({ identity: '0'.repeat(64) })],
    ["another role's signature", 'IdentityNotPinned', () => candidate({ role: 'tool' })],
    ["another platform's signature", 'IdentityNotPinned', () => candidate({ platform: 'simulated' })],
    ['a damaged signature', 'IdentityNotPinned', async () => describeCandidate((await candidate()).initdata, 'a.b.c')],
    ['a simulated pod, though signed', 'SimulationRefused', () => candidate({}, {})],
    ['a runtime', 'RoleMismatch', () => describeCandidate(measure(runtimeConfiguration(onHardware)).initdata)],
  ])('refuses %s', async (_name, reason, make) => {
    expect(checkPin(await make(), pin)).toBe(reason);
  });

  test('that names nothing admits nobody', async () => {
    expect(checkPin(await candidate(), { role: 'model', platformClass: 'hardware' })).toBe('IdentityNotPinned');
  });

  test('with a minimum for one kind of CPU refuses the kinds that it does not name', async () => {
    const levels = { fmc: 0, bootloader: 255, tee: 255, snp: 255, microcode: 255 };
    const peer = { ...(await candidate()), tcb: { kind: 'snp', generation: 'milan', levels } as const };
    const minimums = [{ snp: { genoa: {} } }, { tdx: { evaluationDataNumber: 1 } }, { snp: { milan: {} } }, {}];
    const verdicts = minimums.map((minTcb) => checkPin(peer, { ...pin, minTcb }));
    expect(verdicts).toEqual(['TcbTooOld', 'TcbTooOld', undefined, undefined]);
  });

  test('holds firmware to its minimum in every component', async () => {
    const peer = await candidate();
    const levels = { fmc: 0, bootloader: 10, tee: 0, snp: 23, microcode: 84 };
    const snp = (changes = {}): Tcb => ({ kind: 'snp', generation: 'genoa', levels: { ...levels, ...changes } });
    const tdx = (evaluationDataNumber: number): Tcb => ({ kind: 'tdx', evaluationDataNumber });
    const judge = (tcb: Tcb, floor: Tcb) => checkPin({ ...peer, tcb }, { ...pin, minTcb: minimumOf(floor) });
    expect([judge(snp(), snp()), judge(tdx(18), tdx(17))]).toEqual([undefined, undefined]);
    expect([judge(snp({ snp: 22, microcode: 255 }), snp()), judge(tdx(16), tdx(17))]).toEqual([
      'TcbTooOld',
      'TcbTooOld',
    ]);
  });
});
