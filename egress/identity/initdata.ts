import { createHash } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import canonicalize from 'canonicalize';
import { AttestationError } from '../evidence/attestation-error.ts';
import { agentPolicyOf } from './agent-policy.ts';
import { configurationSchema, type Configuration } from './configuration.ts';
import { inertJson } from './inert-json.ts';

export const MAX_INITDATA_BYTES = 256 * 1024;
/** The annotation becomes one environment variable, which Linux limits to 128 KiB. */
const MAX_ANNOTATION_LENGTH = 120 * 1024;

export interface Measured {
  initdata: string;
  /** The identity: SHA-256 of the initdata, in hex. */
  digest: string;
}

export function measure(configuration: Configuration): Measured {
  const initdata = render(configuration, configuration);
  if (initdata.length > MAX_INITDATA_BYTES) throw tooLarge(`${MAX_INITDATA_BYTES} bytes`);
  return { initdata, digest: initdataDigest(initdata) };
}

export function initdataDigest(initdata: string, algorithm = 'sha256'): string {
  return createHash(algorithm).update(initdata).digest('hex');
}

/** Kata cuts or zero-pads a digest to fill SNP's HOST_DATA (32 bytes) or TDX's MRCONFIGID (48). */
export function launchDataOf(digest: string, format: 'snp' | 'tdx'): string {
  const length = format === 'snp' ? 64 : 96;
  return digest.slice(0, length).padEnd(length, '0');
}

/**
 * The configuration in initdata that a peer showed. The whole text is generated again and compared:
 * otherwise a harmless configuration could stand beside a policy that lets the host in.
 */
export function configurationIn(initdata: string): Configuration {
  try {
    const written: unknown = JSON.parse(/^"holdfast\.json" = '''(.*)'''$/m.exec(initdata)?.[1] ?? '');
    const configuration = configurationSchema.parse(written);
    // As written, not as parsed: a default added by a later release must not disown earlier identities.
    if (render(written, configuration) === initdata) return configuration;
  } catch (cause) {
    throw new AttestationError('ConfigurationInvalid', undefined, { cause });
  }
  throw new AttestationError('ConfigurationInvalid', 'The initdata is not what its configuration generates.');
}

/** The value of the `cc_init_data` annotation. */
export function encodeInitdata(initdata: string): string {
  const annotation = gzipSync(initdata).toString('base64');
  if (annotation.length > MAX_ANNOTATION_LENGTH) throw tooLarge(`${MAX_ANNOTATION_LENGTH} bytes compressed`);
  return annotation;
}

export function decodeInitdata(annotation: string): string {
  try {
    return gunzipSync(Buffer.from(annotation, 'base64'), { maxOutputLength: MAX_INITDATA_BYTES }).toString();
  } catch (cause) {
    throw new AttestationError('ConfigurationInvalid', undefined, { cause });
  }
}

function render(written: unknown, configuration: Configuration): string {
  return `version = "0.1.0"
algorithm = "sha256"

[data]
"holdfast.json" = '''${inertJson(canonicalize(written) ?? '')}'''
"policy.rego" = '''
${agentPolicyOf(configuration)}'''
`;
}

function tooLarge(limit: string): AttestationError {
  return new AttestationError(
    'ConfigurationInvalid',
    `The measured configuration is larger than ${limit}. Shorten its policy, pins or guests.`,
  );
}
