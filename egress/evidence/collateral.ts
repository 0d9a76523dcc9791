import * as z from 'zod';

const der = z.base64().max(64 * 1024);
const text = z.string().max(128 * 1024);

export const snpCollateralSchema = z.strictObject({
  /** The VCEK or VLEK, its issuer and AMD's root, in any order. */
  certificates: z.array(der).max(16),
  crl: der.optional(),
});

/** The JSON form that dcap-qvl reads and writes. */
export const tdxCollateralSchema = z.object({
  pck_crl_issuer_chain: text,
  root_ca_crl: text,
  pck_crl: text,
  tcb_info_issuer_chain: text,
  tcb_info: text,
  tcb_info_signature: text,
  qe_identity_issuer_chain: text,
  qe_identity: text,
  qe_identity_signature: text,
});

/** What a CPU vendor signs about a machine. Anyone may carry it: verifiers trust only their pinned roots. */
export const collateralSchema = z.union([
  z.strictObject({ snp: snpCollateralSchema }),
  z.strictObject({ tdx: tdxCollateralSchema }),
]);

export type SnpCollateral = z.infer<typeof snpCollateralSchema>;
export type TdxCollateral = z.infer<typeof tdxCollateralSchema>;
export type Collateral = z.infer<typeof collateralSchema>;

/** An SNP report or a TDX quote, as the guest gave it. */
export interface Report {
  format: 'snp' | 'tdx';
  bytes: Buffer;
}
