import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import {
  capturedDir,
  capturedFile,
  capturedJson,
  capturedNames,
  describeCaptured,
  snpCase,
} from '../../egress/evidence/captured.fixture.ts';
import { simulatedQuoter } from '../../egress/evidence/simulated-platform.ts';
import { image, runtimeConfiguration, someKey } from '../../egress/identity/configuration.fixture.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { holdfast, holdfastJson, useHome } from '../terminal.fixture.ts';

const home = useHome();

function saved(name: string, content: string | Buffer): string {
  writeFileSync(home(name), content);
  return home(name);
}

async function verify(...args: string[]) {
  const { code, stdout } = await holdfast('evidence', 'verify', ...args, '-o', 'json');
  return { code, ...JSON.parse(stdout) };
}

const certs = (...files: string[]) => files.flatMap((file) => ['--cert', file]);

describe('measure', () => {
  const model = { peer: { publisher: someKey }, name: 'qwen3-32b', url: 'https://model.ai:8443/v1' };
  const runtime = { model, platform: 'simulated', image: image('holdfast-runtime') };
  const harness = (name: string, spec: object = {}) =>
    stringify({ kind: 'Harness', metadata: { name }, spec: { runtime, ...spec } });

  test('prints the initdata and its digest, which depend on the runtime alone', async () => {
    const result = await holdfastJson('measure', saved('a.yaml', harness('a', { replicas: 7 })));
    expect(result).toEqual(measure(runtimeConfiguration()));
    expect(result.digest).toBe(hash('sha256', result.initdata));
    expect(await holdfast('measure', saved('b.yaml', harness('b')))).toMatchObject({
      stdout: `${result.digest}\n`,
      stderr: expect.stringContaining('simulated'),
    });
  });

  test('does not guess among several, and says when there is none', async () => {
    const file = saved('two.yaml', `${harness('a')}---\n${harness('b')}`);
    expect(await holdfast('measure', file)).toMatchObject({ code: 2, stderr: expect.stringContaining('--name') });
    expect(await holdfast('measure', file, '--name', 'b')).toMatchObject({ code: 0 });
    expect(await holdfast('measure', file, '--name', 'c')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no Harness'),
    });
  });
});

describe('evidence verify', () => {
  test('rejects a simulated report', async () => {
    const { quote, collateral } = (await simulatedQuoter('')) as any;
    const files = collateral.snp.certificates.map((der: string, index: number) =>
      saved(`${index}.der`, Buffer.from(der, 'base64')),
    );
    const report = saved('report', await quote(Buffer.alloc(64)));
    expect(await verify('--platform', 'snp', '--report', report, ...certs(...files))).toMatchObject({
      code: 1,
      reasons: [expect.stringContaining('test root')],
    });
  });

  test.each([0, 700, 4 << 20])('rejects %i bytes of nothing, in the same shape', async (length) => {
    const file = saved('zeros', Buffer.alloc(length));
    const rejected = { code: 1, verdict: 'reject', reasons: [expect.any(String)], measurement: null, reportData: null };
    expect(await verify('--platform', 'snp', '--report', file, '--cert', file)).toEqual(rejected);
    expect(await verify('--platform', 'tdx', '--report', file, '--collateral', file)).toEqual(rejected);
  });

  test.each([
    '--platform snp --report r',
    '--platform tdx --report r --cert c',
    '--platform sgx --report r --cert c',
    '--platform snp --report r --cert c --at yesterday',
  ])('%s is a wrong call', async (args) => {
    expect(await holdfast('evidence', 'verify', ...args.split(' '))).toMatchObject({ code: 2, stdout: '' });
  });
});

describeCaptured('evidence verify on real evidence', () => {
  test.each([...capturedNames('snp-'), ...capturedNames('tdx-')])('%s', async (name) => {
    const { platform, validAt, verdict, measurement, mrTd, reportData } = capturedJson(name, 'expected.json');
    const path = (file: string) => join(capturedDir, name, file);
    const inputs =
      platform === 'snp'
        ? ['--report', path('report.bin'), ...certs(...snpCase(name).certificateFiles.map(path))]
        : ['--report', path('quote.bin'), '--collateral', path('collateral.json')];
    expect(await verify('--platform', platform, '--at', validAt, ...inputs)).toEqual({
      code: verdict === 'accept' ? 0 : 1,
      verdict,
      reasons: verdict === 'accept' ? [] : [expect.any(String)],
      measurement: measurement ?? mrTd,
      reportData,
    });
  });

  const path = (file: string) => join(capturedDir, 'snp-genoa-v3', file);
  const genoa = ['--platform', 'snp', '--report', path('report.bin'), '--at', '2026-06-01T02:00:00+02:00'];

  test("takes certificates in any order, repeated, and in a bundle with other generations' and CRLF", async () => {
    const names = ['turin-ask', 'genoa-ark', 'milan-ark', 'genoa-asvk', 'genoa-ask'];
    const all = names.map((name) => capturedFile('amd-roots', `${name}.pem`));
    const bundle = saved('bundle.pem', all.join('# next\n').replaceAll('\n', '\r\n'));
    expect(await verify(...genoa, ...certs(bundle, path('vcek.der'), path('ark.pem')))).toMatchObject({ code: 0 });
  });

  test('names a file that is no certificate, and still shows what the report says', async () => {
    expect(await verify(...genoa, ...certs(path('vcek.der'), path('expected.json')))).toMatchObject({
      code: 1,
      reasons: [expect.stringContaining('expected.json is not a certificate')],
      measurement: expect.stringMatching(/^5feee30d/),
    });
  });
});
