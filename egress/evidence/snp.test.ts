import { hash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { AttestationError } from './attestation-error.ts';
import { capturedNames, describeCaptured, snpCase, withBitFlipped } from './captured.fixture.ts';
import { mintChain } from './simulated-chain.ts';
import { signReport, SIMULATED_ROOT_NAME, unsignedReport } from './simulated-platform.ts';
import { generationsOf, layout, parseSnpReport, SNP_REPORT_BYTES } from './snp-report.ts';
import { SnpVerifier } from './snp.ts';

const verifier = new SnpVerifier();
const now = Date.parse('2027-01-01T00:00:00Z');
const chain = await mintChain(SIMULATED_ROOT_NAME);
const foreign = await mintChain('Genoa');

function reportWith(change: (report: Buffer) => unknown = () => {}, key = chain.key): Buffer {
  const report = unsignedReport('1'.repeat(64), Buffer.alloc(64, 2));
  change(report);
  return signReport(report, key);
}

const refusal = (verdict: Promise<unknown>) => verdict.then(() => undefined).catch((error) => error);

describe('a signed report', () => {
  test('under the test root is simulated, never hardware', async () => {
    expect(await verifier.verify(reportWith(), chain.collateral, now)).toMatchObject({
      platform: 'simulated',
      claims: { launchData: '1'.repeat(64), reportData: '02'.repeat(64) },
    });
  });

  test.each<[string, (report: Buffer) => unknown]>([
    ['debug', (report) => report.writeUInt32LE(0xb0000, layout.policy)],
    ['migration agent', (report) => report.writeUInt32LE(0x70000, layout.policy)],
    ['VMPL 2', (report) => report.writeUInt32LE(2, layout.vmpl)],
    ['TCB differs', (report) => report.writeUInt8(1, layout.reportedTcb + 6)],
    ['another chip', (report) => report.writeUInt8(1, layout.chipId)],
    ['not a VLEK', (report) => report.writeUInt32LE(1 << 2, layout.keyInfo)],
    ['version 6', (report) => report.writeUInt32LE(6, layout.version)],
  ])('is refused with the words "%s"', async (words, change) => {
    await expect(verifier.verify(reportWith(change), chain.collateral, now)).rejects.toThrow(words);
  });

  test('under a foreign root is refused, however it is named, unless that root is pinned', async () => {
    const report = reportWith(undefined, foreign.key);
    await expect(verifier.verify(report, foreign.collateral, now)).rejects.toThrow("not one of AMD's");
    const fingerprint = hash('sha256', Buffer.from(foreign.collateral.certificates[0], 'base64'));
    const trusting = new SnpVerifier(new Map([[fingerprint, { platform: 'snp', generation: 'genoa' }]]));
    expect(await trusting.verify(report, foreign.collateral, now)).toMatchObject({ platform: 'snp' });
  });

  test('is refused under a revoked intermediate, or an old, foreign or unreadable list', async () => {
    const withList = (crl?: string) => verifier.verify(reportWith(), { ...chain.collateral, crl }, now);
    const listOf = async (options: object) => (await mintChain(SIMULATED_ROOT_NAME, options)).collateral.crl;
    await expect(withList(await listOf({ revoked: true }))).rejects.toThrow('revoked');
    await expect(withList(await listOf({ nextUpdate: new Date(now - 1000) }))).rejects.toThrow('list expired');
    await expect(withList(foreign.collateral.crl)).rejects.toThrow('not signed by the root');
    await expect(withList('AAAA')).rejects.toThrow('cannot be read');
  });

  test('is held against the clock even when its chain is remembered', async () => {
    const { expiresAt } = await verifier.verify(reportWith(), chain.collateral, now);
    for (const at of [expiresAt + 1, 0]) {
      await expect(verifier.verify(reportWith(), chain.collateral, at)).rejects.toMatchObject({
        reason: 'CollateralExpired',
      });
    }
  });

  test.each([0, 100, SNP_REPORT_BYTES - 1, SNP_REPORT_BYTES + 1, 1 << 20])('of %i bytes is refused', async (length) => {
    const resized = Buffer.concat([reportWith()], length);
    await expect(verifier.verify(resized, chain.collateral, now)).rejects.toThrow(`has ${length} bytes`);
  });
});

test('a report with any bytes in any place is either read or refused with a reason', async () => {
  const damage = fc.tuple(fc.nat(SNP_REPORT_BYTES - 1), fc.uint8Array({ minLength: 1, maxLength: 64 }));
  const whole = reportWith();
  const property = fc.property(fc.array(damage, { maxLength: 20 }), (patches) => {
    const report = Buffer.from(whole);
    for (const [offset, bytes] of patches) Buffer.from(bytes).copy(report, offset);
    try {
      expect(parseSnpReport(report).claims.reportData).toHaveLength(128);
    } catch (error) {
      expect(error).toBeInstanceOf(AttestationError);
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 2000 });
});

test('whatever a report holds, its fields come back as they were written', async () => {
  const bytes = (length: number) => fc.uint8Array({ minLength: length, maxLength: length }).map(Buffer.from);
  const property = fc.property(bytes(32), bytes(64), (identity, data) => {
    const { claims } = parseSnpReport(unsignedReport(identity.toString('hex'), data));
    expect(claims).toMatchObject({ launchData: identity.toString('hex'), reportData: data.toString('hex') });
  });
  await fc.assert(property, { seed: 1 });
});

describeCaptured('a report from an AMD machine', () => {
  const refusedFor = { 'snp-milan-v2-debug': 'debug', 'snp-milan-v3-vlek': 'VMPL 1' };

  test.each(capturedNames('snp-'))('%s gives its expected verdict and fields', async (name) => {
    const { report, collateral, at, expected } = snpCase(name);
    const { measurement, reportData, hostData: launchData, debug, vmpl, signer, version, generation } = expected;
    const parsed = parseSnpReport(report);
    expect(parsed).toMatchObject({ debug, vmpl, signer, version, claims: { measurement, reportData, launchData } });
    expect(generationsOf(parsed)).toContain(generation);

    const outcome = await verifier.verify(report, collateral, at).catch((error) => error);
    const { fmc = 0, bl: bootloader, tee, snp, ucode: microcode } = expected.reportedTcb;
    expect(outcome).toMatchObject(
      expected.verdict === 'accept'
        ? { platform: 'snp', tcb: { generation, levels: { fmc, bootloader, tee, snp, microcode } } }
        : { message: expect.stringMatching(`^[^.]*${refusedFor[name]}[^.]*[.]$`) },
    );
  });

  test('is refused with a bit flipped in any byte', async () => {
    const { report, collateral, at } = snpCase('snp-turin-v5');
    for (let offset = 0; offset < report.length; offset++) {
      expect(await refusal(verifier.verify(withBitFlipped(report, offset), collateral, at))).toBeInstanceOf(
        AttestationError,
      );
    }
  });

  test("is refused with another generation's authorities, or without its own", async () => {
    const { report, collateral, at } = snpCase('snp-genoa-v3');
    const [ark, ask, vcek] = collateral.certificates;
    const [milanArk, milanAsk] = snpCase('snp-milan-v3').collateral.certificates;
    for (const certificates of [
      [milanArk, milanAsk, vcek],
      [milanArk, ask, vcek],
      [ask, vcek],
      [ark, vcek],
      [ark, ask],
      [],
    ]) {
      expect(await refusal(verifier.verify(report, { certificates }, at))).toMatchObject({ reason: 'EvidenceInvalid' });
    }
  });

  test('is refused once its VLEK has expired', async () => {
    const { report, collateral } = snpCase('snp-milan-v3-vlek');
    await expect(verifier.verify(report, collateral, now)).rejects.toThrow('expired at 2025-12-10');
  });

  test('with a damaged or cut-off certificate is refused with a reason', async () => {
    const { report, collateral, at } = snpCase('snp-genoa-v5');
    const property = fc.asyncProperty(fc.nat(2), fc.nat(), fc.boolean(), async (which, position, cut) => {
      const der = Buffer.from(collateral.certificates[which], 'base64');
      const offset = position % der.length;
      const damaged = cut ? der.subarray(0, offset) : withBitFlipped(der, offset);
      const certificates = collateral.certificates.with(which, damaged.toString('base64'));
      expect(await refusal(verifier.verify(report, { certificates }, at))).toBeInstanceOf(AttestationError);
    });
    await fc.assert(property, { seed: 2, numRuns: 300 });
  });
});
