import { join } from 'node:path';
import { execa } from 'execa';
import { Person } from '../../support/person.ts';
import { millisecondsOf } from '../statistics.ts';
import type { Trial } from '../trial.ts';

export const largeLedger: Trial<'verifySeconds' | 'readSeconds'> = {
  title: 'A ledger of a million entries',
  async run(rig) {
    await using scratch = await rig.scratchDirectory();
    const auditor = await Person.create('auditor', scratch.path);
    // Two holders' halves, because signing them takes longer than anything that is timed.
    const files = ['first.jsonl', 'second.jsonl'].map((name) => join(scratch.path, name));
    const writer = join(import.meta.dirname, 'ledger-writer.ts');
    await Promise.all(
      files.map((file) => execa`${process.execPath} ${writer} ${auditor.publicKey} ${file} ${rig.scaled(500_000)}`),
    );

    const verifyMs = await millisecondsOf(() => auditor.run('ledger', '--verify', ...files));
    const readMs = await millisecondsOf(async () => {
      const { entries } = await auditor.json<{ entries: unknown[] }>('ledger', '--tool=mail.*', '--tail=10', ...files);
      if (entries.length !== 10) throw new Error(`The auditor read ${entries.length} of the last ten entries.`);
    });
    return { verifySeconds: verifyMs / 1000, readSeconds: readMs / 1000 };
  },
};
