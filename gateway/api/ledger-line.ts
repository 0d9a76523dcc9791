// A ledger entry as it is stored and shipped: one line of JSON.
//
// `hash` covers the signature, and the next entry's `prev` covers `hash`. So the signature at the end of an unbroken
// run of entries vouches for every byte of them, and a verifier need not check the others.
import { createCipheriv, createDecipheriv, hash, sign, verify, type KeyObject } from 'node:crypto';

const LEDGER_VERSION = 1;
export const MAX_LINE_BYTES = 128 * 1024;

/** Carried by the first entry of each epoch: a run of entries under one random key. */
export interface Opening {
  endorsement: string;
  /** The epoch's key, sealed to each reader's public key. */
  keys: Record<string, string>;
}

export interface LedgerLine {
  v: typeof LEDGER_VERSION;
  seq: number;
  holder: string;
  signer: string;
  epoch: string;
  prev: string;
  opening?: Opening | undefined;
  body: string;
  signature: string;
  hash: string;
}

type Content = Omit<LedgerLine, 'v' | 'signature' | 'hash'>;

/** Hides the length of a tool's name or of a short argument. */
const PADDING_BYTES = 128;
const TAG_BYTES = 16;
const SEQ_OFFSET = `{"v":${LEDGER_VERSION},"seq":`.length;
const textFields = ['holder', 'signer', 'epoch', 'prev', 'body', 'signature', 'hash'] as const;

function digestOf({ seq, holder, signer, epoch, prev, opening, body }: Content): string {
  // Log pipelines may reorder the keys of an object.
  const opened = opening && [opening.endorsement, Object.entries(opening.keys).sort(([a], [b]) => (a < b ? -1 : 1))];
  const fields = JSON.stringify(['holdfast ledger', LEDGER_VERSION, seq, holder, signer, epoch, prev, opened]);
  return hash('sha256', fields + body);
}

export function signLine(content: Content, key: KeyObject): { text: string; hash: string } {
  const digest = digestOf(content);
  const signature = sign(null, Buffer.from(digest), key).toString('base64url');
  const { seq, ...rest } = content;
  const line: LedgerLine = { v: LEDGER_VERSION, seq, ...rest, signature, hash: hash('sha256', digest + signature) };
  return { text: JSON.stringify(line), hash: line.hash };
}

export function hashHolds(line: LedgerLine): boolean {
  return hash('sha256', digestOf(line) + line.signature) === line.hash;
}

export function signatureHolds(line: LedgerLine, key: KeyObject): boolean {
  const signature = Buffer.from(line.signature, 'base64url');
  return (
    signature.toString('base64url') === line.signature && verify(null, Buffer.from(digestOf(line)), key, signature)
  );
}

/** Only for text that `signLine` made. */
export function seqOfLine(text: string): number {
  return Number.parseInt(text.slice(SEQ_OFFSET, SEQ_OFFSET + 16), 10);
}

/** Checked by hand: a verifier reads millions. */
export function parseLine(text: string): LedgerLine | 'newer' | 'malformed' {
  if (text.length > MAX_LINE_BYTES) return 'malformed';
  let line: Partial<Record<keyof LedgerLine, unknown>> | null;
  try {
    line = JSON.parse(text) as typeof line;
  } catch {
    return 'malformed';
  }
  if (typeof line?.v === 'number' && line.v > LEDGER_VERSION) return 'newer';
  if (line?.v !== LEDGER_VERSION || !Number.isSafeInteger(line.seq) || (line.seq as number) < 1) return 'malformed';
  for (const field of textFields) if (typeof line[field] !== 'string') return 'malformed';
  const opening = line.opening as Partial<Opening> | null | undefined;
  if (
    opening !== undefined &&
    (typeof opening?.endorsement !== 'string' || typeof opening.keys !== 'object' || !opening.keys)
  ) {
    return 'malformed';
  }
  return line as LedgerLine;
}

// An epoch's key is random and never stored, so no restart or rollback can use it with a sequence number again.
function nonceOf(seq: number): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeDoubleBE(seq);
  return nonce;
}

export function encryptBody(json: string, seq: number, key: KeyObject): string {
  const padded = Buffer.alloc(Math.ceil(Buffer.byteLength(json) / PADDING_BYTES) * PADDING_BYTES, ' ');
  padded.write(json);
  const cipher = createCipheriv('aes-256-gcm', key, nonceOf(seq));
  return Buffer.concat([cipher.update(padded), cipher.final(), cipher.getAuthTag()]).toString('base64');
}

export function decryptBody({ body, seq }: LedgerLine, key: KeyObject): string {
  const sealed = Buffer.from(body, 'base64');
  const decipher = createDecipheriv('aes-256-gcm', key, nonceOf(seq), { authTagLength: TAG_BYTES });
  const json = decipher.setAuthTag(sealed.subarray(-TAG_BYTES)).update(sealed.subarray(0, -TAG_BYTES));
  decipher.final();
  return json.toString();
}
