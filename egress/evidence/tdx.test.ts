import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { AttestationError } from './attestation-error.ts';
import { capturedNames, describeCaptured, tdxCase, withBitFlipped } from './captured.fixture.ts';
import { MAX_QUOTE_BYTES, parseTdxQuote } from './tdx-quote.ts';
import { TdxVerifier } from './tdx.ts';

const verifier = new TdxVerifier();
const DAY = 86_400_000;

test('any bytes are either read as a quote or refused with a reason', async () => {
  const header = fc.constantFrom('', '0400020081000000', '0500020081000000', '0300020000000000');
  const property = fc.property(header, fc.uint8Array({ maxLength: 900, size: 'max' }), (start, rest) => {
    let outcome;
    try {
      outcome = parseTdxQuote(Buffer.concat([Buffer.from(start, 'hex'), rest])).reportData.length;
    } catch (error) {
      outcome = error.reason;
    }
    expect([128, 'EvidenceInvalid']).toContain(outcome);
  });
  await fc.assert(property, { seed: 3, numRuns: 1000 });
});

describeCaptured('a quote from an Intel machine', () => {
  const refusedFor = {
    'tdx-v4-debug': 'Debug',
    'tdx-v4-outofdate-mrconfigid': 'OutOfDate',
    'tdx-v5-no-tcb-level': 'No matching TCB level',
  };
  const { quote, collateral, at } = tdxCase('tdx-v4-uptodate');

  test.each(capturedNames('tdx-'))('%s gives its expected verdict and fields', async (name) => {
    const { quote, collateral, at, expected } = tdxCase(name);
    const [rtmr0, rtmr1, rtmr2] = expected.rtmr;
    expect(parseTdxQuote(quote)).toMatchObject({
      measurement: expected.mrTd,
      reportData: expected.reportData,
      launchData: expected.mrConfigId,
      guest: { tdx: { mrtd: expected.mrTd, rtmr0, rtmr1, rtmr2 } },
    });
    expect(await verifier.verify(quote, collateral, at).catch((error) => error)).toMatchObject(
      expected.verdict === 'accept'
        ? { platform: 'tdx', tcb: { evaluationDataNumber: JSON.parse(collateral.tcb_info).tcbEvaluationDataNumber } }
        : { message: expect.stringContaining(refusedFor[name]) },
    );
  });

  test('is refused with a bit flipped in any signed field', async () => {
    const header = [0, 2, 4, 8, 12, 28];
    const body = [0, 16, 64, 112, 120, 128, 136, 184, 232, 280, 328, 376, 424, 472, 520, 583].map(
      (offset) => 48 + offset,
    );
    const signatureKeyAndEnclave = [636, 700, 800, 1160, 1225];
    for (const offset of [...header, ...body, ...signatureKeyAndEnclave]) {
      await expect(verifier.verify(withBitFlipped(quote, offset), collateral, at)).rejects.toThrow(AttestationError);
    }
  });

  test('is refused when cut off or oversized', async () => {
    for (const length of [0, 47, 640, 1300, 4000, MAX_QUOTE_BYTES + 1]) {
      await expect(verifier.verify(Buffer.concat([quote], length), collateral, at)).rejects.toThrow(AttestationError);
    }
  });

  test('is accepted up to the expiry that it reports, and not after', async () => {
    const { expiresAt } = await verifier.verify(quote, collateral, at);
    expect(await verifier.verify(quote, collateral, expiresAt - 1000)).toMatchObject({ expiresAt });
    await expect(verifier.verify(quote, collateral, expiresAt + 1000)).rejects.toMatchObject({
      reason: 'CollateralExpired',
    });
    await expect(verifier.verify(quote, collateral, at - 90 * DAY)).rejects.toThrow(AttestationError);
  });

  test('is refused with collateral that was edited, is unreadable or ends in a foreign root', async () => {
    const { mintChain } = await import('./simulated-chain.ts');
    const foreign = (await mintChain('Intel')).collateral.certificates
      .toReversed()
      .map((der) => `-----BEGIN CERTIFICATE-----\n${der}\n-----END CERTIFICATE-----\n`)
      .join('');
    for (const change of [
      { tcb_info: collateral.tcb_info.replace(/"tcbEvaluationDataNumber":\d+/, '"tcbEvaluationDataNumber":99') },
      { pck_crl: 'zz' },
      { tcb_info_issuer_chain: foreign },
    ]) {
      await expect(verifier.verify(quote, { ...collateral, ...change }, at)).rejects.toMatchObject({
        reason: 'EvidenceInvalid',
      });
    }
  });

  test('gets its own verdict when many are checked at once', async () => {
    const quotes = [quote, withBitFlipped(quote, 600), quote, withBitFlipped(quote, 200)];
    const outcomes = await Promise.allSettled(quotes.map((each) => verifier.verify(each, collateral, at)));
    expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled', 'rejected']);
  });
});
