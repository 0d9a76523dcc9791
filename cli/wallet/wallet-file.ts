import { randomBytes, scryptSync } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { compactDecrypt } from 'jose/jwe/compact/decrypt';
import { CompactEncrypt } from 'jose/jwe/compact/encrypt';
import * as z from 'zod';
import { writeAtomically } from '../atomic-file.ts';
import { codeOf, Refusal } from '../failure.ts';
import { enrolmentSchema } from './enrolment.ts';

const FORMAT = 'holdfast-wallet';
const VERSION = 1;
const MAX_BYTES = 16 * 2 ** 20;
/** Part of the format: other costs need another version. */
const SCRYPT = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 };

const contentsSchema = z.object({ seed: z.base64url().length(43), enrolments: z.array(enrolmentSchema) });
export type WalletContents = z.infer<typeof contentsSchema>;

const headerSchema = z.looseObject({ format: z.literal(FORMAT), version: z.int().positive() });
const lockedSchema = z.object({ salt: z.base64url(), locked: z.string() });

/** A passphrase, stretched once for the life of the process. */
export interface Protection {
  salt: string;
  key: Buffer;
}

export interface WalletFile {
  contents: WalletContents;
  protection?: Protection;
}

export function protectionFrom(passphrase: string, salt = randomBytes(16).toString('base64url')): Protection {
  // Keyboards differ in how they compose an accent.
  return { salt, key: scryptSync(passphrase.normalize('NFC'), salt, 32, SCRYPT) };
}

export async function readWalletFile(
  path: string,
  unlock: (salt: string) => Protection | Promise<Protection>,
): Promise<WalletFile> {
  const header = parse(path, headerSchema, await readText(path));
  if (header.version > VERSION) {
    throw new Refusal(`The wallet ${path} has version ${header.version}, which is newer than this Holdfast. Upgrade.`);
  }
  if (!('locked' in header)) return { contents: check(path, contentsSchema, header) };

  const { salt, locked } = check(path, lockedSchema, header);
  const protection = await unlock(salt);
  const { plaintext } = await compactDecrypt(locked, protection.key, { keyManagementAlgorithms: ['dir'] }).catch(() => {
    throw new Refusal(`That passphrase does not open ${path}.`);
  });
  return { contents: parse(path, contentsSchema, Buffer.from(plaintext).toString()), protection };
}

export async function writeWalletFile(
  path: string,
  { contents, protection }: WalletFile,
  { replace }: { replace: boolean },
): Promise<void> {
  const checked = contentsSchema.parse(contents);
  const body = protection && {
    salt: protection.salt,
    locked: await new CompactEncrypt(Buffer.from(JSON.stringify(checked)))
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .encrypt(protection.key),
  };
  const text = `${JSON.stringify({ format: FORMAT, version: VERSION, ...(body ?? checked) }, undefined, 2)}\n`;
  if (Buffer.byteLength(text) > MAX_BYTES) throw new Refusal(`The wallet ${path} would pass its limit of 16 MiB.`);
  await writeAtomically(path, text, { mode: 0o600, replace }).catch((error: unknown) => {
    throw codeOf(error) === 'EEXIST' ? new Refusal(`${path} exists already, and was left as it is.`) : error;
  });
}

async function readText(path: string): Promise<string> {
  const found = await stat(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
    throw new Refusal(`There is no wallet at ${path}. Run "holdfast wallet init", or name yours with --wallet.`);
  });
  if (!found.isFile() || found.size > MAX_BYTES) throw damaged(path);
  return readFile(path, 'utf8');
}

function parse<T>(path: string, schema: z.ZodType<T>, text: string): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // The parser's own message would quote the file, seed and all.
    throw damaged(path);
  }
}

function check<T>(path: string, schema: z.ZodType<T>, value: unknown): T {
  const { success, data } = schema.safeParse(value);
  if (!success) throw damaged(path);
  return data;
}

function damaged(path: string): Refusal {
  return new Refusal(`${path} is not a wallet, or is damaged. Move it aside and run "holdfast wallet restore BACKUP".`);
}
