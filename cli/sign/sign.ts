import { glob, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Holder } from '../../crds/holder.ts';
import { signIdentity, verifyIdentitySignature } from '../../egress/identity/identity-signature.ts';
import { signDefinition, verifyDefinition } from '../../egress/keys/definition-signature.ts';
import { SignatureError } from '../../egress/keys/signed.ts';
import type { SigningKey } from '../../egress/keys/signing-key.ts';
import { writeAtomically } from '../atomic-file.ts';
import { readTextFile } from '../author/text-file.ts';
import { Refusal, UsageError } from '../failure.ts';
import type { WalletOptions } from '../options.ts';
import { emit, table } from '../output.ts';
import { Wallet } from '../wallet/wallet.ts';
import { scanManifests, type Signable, type Subject } from './signables.ts';
import { splice, type Insertion } from './splice.ts';

export interface SignOptions extends WalletOptions {
  anyHolder?: boolean;
  holderKey?: string;
  serial?: number;
  stale?: boolean;
  check?: boolean;
  signer?: string;
}

interface Manifests {
  file: string;
  text: string;
  signables: Signable[];
  holders: Holder[];
}

/** What a signature says. `holder` is null for any holder. */
type Verdict = { ok: true; signer: string; serial?: number; holder?: string | null } | { ok: false; problem: string };

type Row = { file: string; name: string; digest: string; signed?: boolean } & Verdict;

export async function sign(paths: string[], options: SignOptions): Promise<void> {
  if (options.signer && !options.check) throw new UsageError('--signer goes with --check. Signing uses the wallet.');
  if (paths.includes('-') && !options.check) throw new UsageError('Signing is done in place. Name a file.');
  const manifests = await readAll(paths);
  if (manifests.every(({ signables }) => signables.length === 0)) {
    throw new Refusal(
      `There is no Agent, Harness or front to sign in ${paths.join(', ')}. For an agent folder, see "holdfast agent import".`,
    );
  }
  const namedHolder = holderLookup(manifests, options);
  const rows = options.check
    ? await checkAll(manifests, options, namedHolder)
    : await signAll(manifests, options, namedHolder);
  emit(options, rows, () => table(rows.map((row) => [row.file, row.name, describe(row)])));
  if (rows.some(({ ok }) => !ok)) process.exitCode = 1;
}

type HolderLookup = (subject: Subject) => string | undefined;

async function checkAll(manifests: Manifests[], { signer }: SignOptions, namedHolder: HolderLookup): Promise<Row[]> {
  const rows = manifests.flatMap(({ file, signables }) =>
    signables.map(async (signable) =>
      rowOf(file, signable, await check(signable, { signer, holder: namedHolder(signable.subject) })),
    ),
  );
  return Promise.all(rows);
}

async function signAll(manifests: Manifests[], options: SignOptions, namedHolder: HolderLookup): Promise<Row[]> {
  const { key } = await Wallet.open(options);
  const signedAt = Date.now();
  const serial = options.serial ?? Math.floor(signedAt / 1000);
  const rows: Row[] = [];
  const rewritten = new Map<string, string>();

  for (const { file, text, signables } of manifests) {
    const insertions: Insertion[] = [];
    for (const signable of signables) {
      const { subject, line, path } = signable;
      const holder = options.anyHolder ? null : (namedHolder(subject) ?? key.publicKey);
      const expected = { signer: key.publicKey, holder };
      const signed = !(options.stale && (await check(signable, expected)).ok);
      const signature = signed ? await signSubject(subject, key, { holder, signedAt, serial }) : signable.signature;
      if (signed) insertions.push({ line, path, value: signature });
      rows.push({ ...rowOf(file, signable, await check({ ...signable, signature }, expected)), signed });
    }
    if (insertions.length > 0) rewritten.set(file, splice(text, file, insertions));
  }
  // Only now, so that a fault in one file leaves all as they were.
  for (const [file, text] of rewritten) {
    await writeAtomically(await realpath(file), text, { mode: (await stat(file)).mode, replace: true });
  }
  return rows;
}

function signSubject(
  subject: Subject,
  key: SigningKey,
  terms: { holder: string | null; signedAt: number; serial: number },
) {
  const { holder, signedAt, serial } = terms;
  return subject.kind === 'definition'
    ? signDefinition({ digest: subject.digest, holder, signedAt }, key)
    : signIdentity({ ...subject.claims, serial }, key);
}

async function check(
  { subject, signature }: Signable,
  expected: { signer?: string; holder?: string | null },
): Promise<Verdict> {
  const fail = (problem: string) => ({ ok: false, problem }) as const;
  if (!signature) return fail('is not signed');
  let verdict: Verdict;
  try {
    if (subject.kind === 'identity') {
      const { claims, configuration } = subject;
      const { publisher, name, serial } = await verifyIdentitySignature(signature, { ...claims, configuration });
      if (name !== claims.name) return fail(`was signed under the name ${name}`);
      verdict = { ok: true, signer: publisher, serial };
    } else {
      const { signer, claims } = await verifyDefinition(signature);
      if (claims.digest !== subject.digest) return fail('was changed after it was signed');
      const fits = claims.holder === null || expected.holder === undefined || claims.holder === expected.holder;
      if (!fits) return fail('was signed for another holder');
      verdict = { ok: true, signer, holder: claims.holder };
    }
  } catch (error) {
    if (error instanceof SignatureError) return fail(error.message);
    throw error;
  }
  return (expected.signer ?? verdict.signer) === verdict.signer
    ? verdict
    : fail(`was signed by another key, ${verdict.signer}`);
}

function holderLookup(manifests: Manifests[], { holderKey }: SignOptions): HolderLookup {
  const holders = manifests.flatMap((each) => each.holders);
  const keys = new Map(holders.map(({ metadata, spec }) => [`${metadata.namespace}/${metadata.name}`, spec.publicKey]));
  return (subject) =>
    holderKey ?? (subject.kind === 'definition' ? keys.get(`${subject.namespace}/${subject.holder}`) : undefined);
}

function rowOf(file: string, { name, subject }: Signable, verdict: Verdict): Row {
  return { file, name, digest: subject.kind === 'definition' ? subject.digest : subject.claims.identity, ...verdict };
}

function describe(row: Row): string {
  if (!row.ok) return `FAILED: ${row.problem}`;
  const state = row.signed ? 'signed' : `is signed by ${row.signer}`;
  if (row.serial !== undefined) return `${state} with serial ${row.serial}; identity ${row.digest}`;
  if (row.holder === row.signer) return `${state} for the signer's own use`;
  return `${state} for ${row.holder ?? 'any holder who trusts the signer'}`;
}

async function readAll(paths: string[]): Promise<Manifests[]> {
  const files = new Set<string>();
  for (const path of paths) {
    if (!(await stat(path).catch(() => undefined))?.isDirectory()) files.add(path);
    else
      for (const name of (await Array.fromAsync(glob('**/*.{yaml,yml}', { cwd: path }))).sort())
        files.add(join(path, name));
  }
  const manifests: Manifests[] = [];
  for (const file of files) {
    const text = await readTextFile(file);
    manifests.push({ file, text, ...scanManifests(text, file) });
  }
  return manifests;
}
