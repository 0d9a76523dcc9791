import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { afterTest } from '../ratls/ratls.fixture.ts';
import { capturedFile, describeCaptured, snpCase, tdxCase } from './captured.fixture.ts';
import { CollateralSource } from './collateral-source.ts';
import {
  amdServer,
  ark,
  ask,
  CRL_PATH,
  hardwareQuoter,
  pem,
  vcek,
  vendorChain,
  vendorServer,
} from './hardware.fixture.ts';
import { mintChain } from './simulated-chain.ts';
import { filesIn } from './supplied-collateral.ts';

const DAY = 86_400_000;
const start = Date.parse('2027-01-01T00:00:00Z');
const report = { format: 'snp', bytes: await hardwareQuoter('', '').quote(Buffer.alloc(64)) } as const;
const listUntil = async (day: number) =>
  Buffer.from((await vendorChain({ nextUpdate: new Date(start + day * DAY) })).collateral.crl, 'base64');

async function fromAmd() {
  const amd = await amdServer();
  amd.routes[CRL_PATH] = await listUntil(10);
  const clock = { now: start };
  const errors: unknown[] = [];
  const source = new CollateralSource({
    amdUrl: `${amd.url}/`,
    now: () => clock.now,
    onError: (error) => errors.push(error),
  });
  return { amd, clock, errors, get: () => source.get(report) };
}

describe("collateral from AMD's service", () => {
  test('is fetched once for many callers, and says when it expires', async () => {
    const { amd, get } = await fromAmd();
    await Promise.all([get(), get(), get()]);
    expect((await get()).expiresAt).toBe(start + 10 * DAY);
    expect(amd.asked).toHaveLength(3);
  });

  test('is renewed before it expires', async () => {
    const { amd, clock, get } = await fromAmd();
    await get();
    amd.routes[CRL_PATH] = await listUntil(20);
    clock.now += DAY;
    while ((await get()).expiresAt !== start + 20 * DAY) await sleep(10);
    expect(amd.asked).toHaveLength(6);
  });

  test('outlasts an outage, which is reported, but not its own expiry', async () => {
    const { amd, clock, errors, get } = await fromAmd();
    const first = await get();
    amd.routes[CRL_PATH] = '<html>Maintenance</html>';
    clock.now += DAY;
    while (errors.length === 0) await sleep(10, expect(await get()).toEqual(first));
    expect(await get()).toEqual(first);
    clock.now += 10 * DAY;
    await expect(get()).rejects.toThrow('cannot be read');
  });

  test('is not asked for again at once after a failure', async () => {
    const { amd, clock, get } = await fromAmd();
    delete amd.routes[CRL_PATH];
    await expect(get()).rejects.toThrow(`${CRL_PATH} failed: status 404`);
    amd.routes[CRL_PATH] = await listUntil(10);
    await expect(get()).rejects.toMatchObject({ reason: 'CollateralUnavailable' });
    clock.now += 60_000;
    expect((await get()).expiresAt).toBe(start + 10 * DAY);
  });

  test('is refused when a reply is too large', async () => {
    const { amd, get } = await fromAmd();
    amd.routes[CRL_PATH] = Buffer.alloc(1 << 20);
    await expect(get()).rejects.toThrow('exceeded max size');
  });
});

describe('supplied files', () => {
  test("give one machine's chain with the longest-lived list, whatever else lies there", async () => {
    const dir = mkdtempSync(join(tmpdir(), 'holdfast-collateral-'));
    afterTest(() => rmSync(dir, { recursive: true }));
    const other = (await mintChain('Other')).collateral;
    const files = [
      vcek,
      pem(ark) + pem(ask),
      await listUntil(-1),
      await listUntil(3),
      pem(await listUntil(9), 'X509 CRL'),
    ];
    const strangers = [...other.certificates, other.crl].map((der) => Buffer.from(der, 'base64'));
    [...strangers, ...files].forEach((file, index) => writeFileSync(join(dir, `file-${index}`), file));
    mkdirSync(join(dir, '..data'));

    const held = await new CollateralSource({ supplied: () => filesIn(dir), now: () => start }).get(report);
    expect(held).toMatchObject({
      expiresAt: start + 9 * DAY,
      collateral: { snp: { certificates: [vcek, ask, ark].map((der) => der.toString('base64')) } },
    });
  });

  test('that are missing or old are named as such', async () => {
    const get = (...files: Buffer[]) =>
      new CollateralSource({ supplied: async () => files, now: () => start }).get(report);
    await expect(get(ask, ark, await listUntil(9))).rejects.toMatchObject({ reason: 'CollateralUnavailable' });
    await expect(get(vcek, ask, ark)).rejects.toMatchObject({ reason: 'CollateralUnavailable' });
    await expect(get(vcek, ask, ark, await listUntil(-1))).rejects.toMatchObject({ reason: 'CollateralExpired' });
  });
});

describeCaptured('for real machines', () => {
  const { quote, collateral, at } = tdxCase('tdx-v4-uptodate');
  const tdxReport = { format: 'tdx', bytes: quote } as const;

  test("Intel's four documents are put together so that the quote verifies", async () => {
    const signedBy = (header: string, chain: string, body: string | Buffer) => ({
      headers: { [header]: encodeURIComponent(chain) },
      body,
    });
    const { url } = await vendorServer({
      '/sgx/certification/v4/rootcacrl': collateral.root_ca_crl,
      '/sgx/certification/v4/pckcrl?ca=platform&encoding=der': signedBy(
        'SGX-PCK-CRL-Issuer-Chain',
        collateral.pck_crl_issuer_chain,
        Buffer.from(collateral.pck_crl, 'hex'),
      ),
      '/tdx/certification/v4/tcb?fmspc=b0c06f000000': signedBy(
        'TCB-Info-Issuer-Chain',
        collateral.tcb_info_issuer_chain,
        `{"tcbInfo":${collateral.tcb_info},"signature":"${collateral.tcb_info_signature}"}`,
      ),
      '/tdx/certification/v4/qe/identity': signedBy(
        'SGX-Enclave-Identity-Issuer-Chain',
        collateral.qe_identity_issuer_chain,
        `{"enclaveIdentity":${collateral.qe_identity},"signature":"${collateral.qe_identity_signature}"}`,
      ),
    });
    const held = await new CollateralSource({ intelUrl: url, now: () => at }).get(tdxReport);
    expect(held.collateral).toEqual({ tdx: collateral });
  });

  test("the right one among several machines' TDX files is found", async () => {
    const files = ['tdx-v5-uptodate', 'tdx-v4-uptodate'].map((name) => capturedFile(name, 'collateral.json'));
    const held = await new CollateralSource({ supplied: async () => files, now: () => at }).get(tdxReport);
    expect(held.collateral).toEqual({ tdx: collateral });
  });

  test.each([
    ['snp-milan-v3', /Milan\/[0-9a-f]{128}\?blSPL=4&teeSPL=0&snpSPL=24&ucodeSPL=219/],
    ['snp-genoa-v5', /Genoa\/[0-9a-f]{128}\?blSPL=10&teeSPL=0&snpSPL=27&ucodeSPL=27/],
    ['snp-turin-v5', /Turin\/[0-9a-f]{16}\?fmcSPL=1&blSPL=1&teeSPL=1&snpSPL=4&ucodeSPL=81/],
  ])('%s is looked up by product, chip and TCB', async (name, path) => {
    const { url, asked } = await vendorServer({});
    await expect(
      new CollateralSource({ amdUrl: url }).get({ format: 'snp', bytes: snpCase(name).report }),
    ).rejects.toThrow('404');
    while (asked.length < 3) await sleep(10);
    expect(asked).toContainEqual(expect.stringMatching(path));
  });

  test('a VLEK is not looked up, since AMD serves it only to its cloud', async () => {
    const { url, asked } = await vendorServer({});
    const bytes = snpCase('snp-milan-v3-vlek').report;
    await expect(new CollateralSource({ amdUrl: url }).get({ format: 'snp', bytes })).rejects.toThrow('as files');
    expect(asked).toEqual([]);
  });
});
