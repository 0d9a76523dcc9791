import { Agent, request } from 'undici';
import { AttestationError } from './attestation-error.ts';
import { collateralSchema, type Collateral } from './collateral.ts';
import { generationsOf, levelsIn, parseSnpReport } from './snp-report.ts';
import { derObjectsIn } from './vendor-files.ts';

export const AMD_URL = 'https://kdsintf.amd.com';
export const INTEL_URL = 'https://api.trustedservices.intel.com';
/** Intel serves this one list from another host. A caching service (PCCS) has a route for it. */
const INTEL_ROOT_CRL_URL = 'https://certificates.trustedservices.intel.com/IntelSGXRootCA.der';

const MAX_REPLY_BYTES = 256 * 1024;
const TIMEOUT_MS = 10_000;
const products = { milan: 'Milan', genoa: 'Genoa', turin: 'Turin' };

/** One way to get a machine's collateral. `key` is the same for every report that it would serve. */
export interface Download {
  key: string;
  start: () => Promise<Collateral>;
}

/** From AMD's Key Distribution Service, or a mirror of it. */
export function amdDownloads(bytes: Buffer, baseUrl: string): Download[] {
  const report = parseSnpReport(bytes);
  if (report.signer === 'VLEK' || !report.chipId.some(Boolean)) {
    const message = 'AMD serves no certificate for a VLEK or a masked chip id. Supply the collateral as files.';
    throw new AttestationError('CollateralUnavailable', message);
  }
  return generationsOf(report).map((generation) => {
    const { fmc, bootloader, tee, snp, microcode } = levelsIn(report, 'reportedTcb', generation);
    const levels = `blSPL=${bootloader}&teeSPL=${tee}&snpSPL=${snp}&ucodeSPL=${microcode}`;
    const chip = report.chipId.toString('hex');
    const vcek = generation === 'turin' ? `${chip.slice(0, 16)}?fmcSPL=${fmc}&${levels}` : `${chip}?${levels}`;
    const product = `${baseUrl}/vcek/v1/${products[generation]}`;
    const objects = async (path: string) =>
      derObjectsIn((await get(`${product}/${path}`)).body).map((der) => der.toString('base64'));
    const start = async () => {
      const [leaf, chain, [crl]] = await Promise.all([objects(vcek), objects('cert_chain'), objects('crl')]);
      return collateralSchema.parse({ snp: { certificates: [...leaf, ...chain], crl } });
    };
    return { key: `${product}/${vcek}`, start };
  });
}

/** From Intel's Provisioning Certification Service, or a caching service in front of it. */
export async function intelDownloads(bytes: Buffer, baseUrl: string): Promise<Download[]> {
  const { default: dcap } = await import('@phala/dcap-qvl');
  const quote = dcap.Quote.parse(bytes);
  const tcbUrl = `${baseUrl}/tdx/certification/v4/tcb?fmspc=${dcap.intel.getFmspc(quote).toString('hex')}`;
  const pckUrl = `${baseUrl}/sgx/certification/v4/pckcrl?ca=${dcap.intel.getCa(quote)}&encoding=der`;
  const start = async () => {
    const [tcb, pck, enclave, rootCrl] = await Promise.all([
      get(tcbUrl),
      get(pckUrl),
      get(`${baseUrl}/tdx/certification/v4/qe/identity`),
      baseUrl === INTEL_URL
        ? get(INTEL_ROOT_CRL_URL).then(({ body }) => body.toString('hex'))
        : get(`${baseUrl}/sgx/certification/v4/rootcacrl`).then(({ body }) => body.toString()),
    ]);
    const { tcbInfo, signature: tcbSignature } = JSON.parse(tcb.body.toString()) as Record<string, unknown>;
    const { enclaveIdentity, signature } = JSON.parse(enclave.body.toString()) as Record<string, unknown>;
    const tdx = {
      pck_crl_issuer_chain: pck.header('sgx-pck-crl-issuer-chain'),
      root_ca_crl: rootCrl,
      pck_crl: pck.body.toString('hex'),
      tcb_info_issuer_chain: tcb.header('tcb-info-issuer-chain'),
      tcb_info: JSON.stringify(tcbInfo),
      tcb_info_signature: tcbSignature,
      qe_identity_issuer_chain: enclave.header('sgx-enclave-identity-issuer-chain'),
      qe_identity: JSON.stringify(enclaveIdentity),
      qe_identity_signature: signature,
    };
    return collateralSchema.parse({ tdx });
  };
  return [{ key: `${tcbUrl} ${pckUrl}`, start }];
}

async function get(url: string) {
  const dispatcher = new Agent({ maxResponseSize: MAX_REPLY_BYTES, allowH2: false });
  try {
    const { statusCode, headers, body } = await request(url, { dispatcher, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const bytes = Buffer.from(await body.arrayBuffer());
    if (statusCode !== 200) throw new Error(`status ${statusCode}`);
    return { body: bytes, header: (name: string) => decodeURIComponent(String(headers[name] ?? '')) };
  } catch (cause) {
    throw new AttestationError('CollateralUnavailable', `GET ${url} failed: ${(cause as Error).message}.`, { cause });
  } finally {
    await dispatcher.destroy();
  }
}
