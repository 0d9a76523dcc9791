// Writes one holder's shipped ledger, which the auditor can read. usage: ledger-writer.ts AUDITOR FILE ENTRIES
import { randomBytes } from 'node:crypto';
import { open } from 'node:fs/promises';
import { generateSigningKey } from '../../../egress/keys/signing-key.ts';
import { endorseLedger, ledgerSigningKey } from '../../../gateway/api/ledger-key.ts';
import { EMPTY_HEAD } from '../../../gateway/api/ledger.ts';
import { bodyOf, LedgerSealer } from '../../../gateway/record/ledger-sealer.ts';

const [auditor = '', path = '', entries] = process.argv.slice(2);
const [holder, folderKey] = [generateSigningKey(), randomBytes(32)];
const owner = { holder: holder.publicKey, endorsement: await endorseLedger(folderKey, holder) };
const sealer = new LedgerSealer(owner, ledgerSigningKey(folderKey), EMPTY_HEAD);
await sealer.setReaders([auditor]);

const judgement = {
  verdict: 'allow',
  allowed: true,
  rule: null,
  authority: 'harness',
  policyDigest: '0'.repeat(64),
} as const;
const decision = (id: number) =>
  bodyOf(
    { kind: 'decision', agent: 'Triage', tool: 'mail.read', args: { id }, unattended: true, ...judgement },
    Date.now(),
  );

await using file = await open(path, 'w');
for (let left = Number(entries); left > 0; left -= 1000) {
  const lines: string[] = [];
  await sealer.seal(
    Array.from({ length: Math.min(left, 1000) }, (_, index) => decision(left - index)),
    lines,
  );
  await file.write(`${lines.join('\n')}\n`);
}
