import { appraise, claimsOf } from '../evidence/appraise.ts';
import { AttestationError } from '../evidence/attestation-error.ts';
import type { Collateral, Report } from '../evidence/collateral.ts';
import { openTsm } from '../evidence/configfs-tsm.ts';
import type { Quoter } from '../evidence/quoter.ts';
import { simulatedQuoter } from '../evidence/simulated-platform.ts';
import { describeCandidate, type Candidate } from '../identity/attested.ts';
import type { Configuration, Platform } from '../identity/configuration.ts';
import { decodeInitdata, measure } from '../identity/initdata.ts';
import type { Evidence } from './messages.ts';
import { QuoteRate } from './quote-rate.ts';
import { createServerCertificate, type ServerCertificate } from './server-certificate.ts';
import { requireLaunchedAs } from './verify-evidence.ts';

/** A pod's own identity, and its means to prove it. */
export interface Attester extends Candidate {
  /** The publisher's signature as the cluster supplied it. `signature` is what it says, if it holds. */
  readonly signatureToken?: string;
  /** A report from start-up, bound to no connection: it says which collateral this machine needs. */
  readonly report: Report;
  readonly certificate: ServerCertificate;
  /** When the collateral in hand runs out, in epoch ms. Without any, only a caller that brings its own can verify us. */
  collateralExpiresAt(): number | undefined;
  /** Rejects, keeping what it has, unless the collateral verifies this machine now. */
  setCollateral(collateral: Collateral): Promise<void>;
  prove(binding: Buffer, end: 'server' | 'client'): Promise<Evidence>;
}

/** Throws `AttestationError` when the configuration is unusable or the evidence disagrees with it. */
export async function loadAttester(env: NodeJS.ProcessEnv): Promise<Attester> {
  if (!env.HOLDFAST_INITDATA) throw new AttestationError('ConfigurationInvalid', 'HOLDFAST_INITDATA is not set.');
  const token = env.HOLDFAST_SIGNATURE || undefined;
  const self = await describeCandidate(decodeInitdata(env.HOLDFAST_INITDATA), token);
  return createAttester(self, token, await quoterFor(self.platform, self.identity));
}

/** Signs under the public test root whatever the configuration says, so verifiers accept only `platform: simulated`. */
export async function simulatedAttester(configuration: Configuration, signature?: string): Promise<Attester> {
  const self = await describeCandidate(measure(configuration).initdata, signature);
  return createAttester(self, signature, await simulatedQuoter(self.identity));
}

function quoterFor(platform: Platform, identity: string): Promise<Quoter> {
  return platform === 'simulated' ? simulatedQuoter(identity) : openTsm(platform);
}

export async function createAttester(self: Candidate, token: string | undefined, quoter: Quoter): Promise<Attester> {
  const { format } = quoter;
  const report = { format, bytes: await quoter.quote(Buffer.alloc(64)) };
  requireLaunchedAs(self, claimsOf(report));

  const signatureToken = self.signature && token;
  // Separate budgets: strangers who knock must not use up the quotes that our own calls need.
  const rates = { server: new QuoteRate(quoter.perSecond / 2), client: new QuoteRate(quoter.perSecond / 2) };
  let held: { collateral: Collateral; expiresAt: number } | undefined;

  const attester: Attester = {
    ...self,
    signatureToken,
    report,
    certificate: await createServerCertificate(),
    collateralExpiresAt: () => held?.expiresAt,
    async setCollateral(collateral) {
      const { expiresAt } = await appraise(report, collateral, Date.now());
      held = { collateral, expiresAt };
    },
    async prove(binding, end) {
      await rates[end].turn();
      const bound = (await quoter.quote(binding)).toString('base64');
      return {
        format,
        report: bound,
        collateral: held?.collateral,
        initdata: self.initdata,
        signature: signatureToken,
      };
    },
  };
  if (quoter.collateral) await attester.setCollateral(quoter.collateral);
  return attester;
}
