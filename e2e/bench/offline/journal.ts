import { randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { definitionDigest, definitionSchema } from '../../../crds/agent.ts';
import { DAY } from '../../../crds/duration.ts';
import { DEFAULT_RUNS_PER_DAY } from '../../../crds/schedule.ts';
import { generateSigningKey } from '../../../egress/keys/signing-key.ts';
import { agentIdOf } from '../../../gateway/api/ids.ts';
import { endorseLedger } from '../../../gateway/api/ledger-key.ts';
import type { JournalRecord } from '../../../gateway/journal/journal.ts';
import { createJournal, openJournal } from '../../../gateway/journal/open-journal.ts';
import { medians, millisecondsOf, sample } from '../statistics.ts';
import type { Trial } from '../trial.ts';

const name = 'Triage';
const agent = agentIdOf(name);
const start = Date.UTC(2026, 0);

/** What the gateway records of an agent's `index`th run, when it runs as often as the default cap allows. */
function recordRun(record: JournalRecord, index: number): Promise<void> {
  const at = start + (index * DAY) / DEFAULT_RUNS_PER_DAY;
  const [run, slot] = [`run-${index}`, { kind: 'timer', due: at } as const];
  return record.commit(
    [
      { type: 'admitted', agent, run, slot, skipped: 0, at },
      { type: 'started', agent, changes: 0, at },
      { type: 'tokens', agent, tokens: 4000, at },
      { type: 'ended', agent, outcome: 'Succeeded', at },
    ],
    ['Started', 'Succeeded'].map((phase) => ({ kind: 'run', agent: name, run, slot, phase })),
  );
}

/** The journal is compacted every few dozen runs, so each figure is taken over several points of that cycle. */
export function journal(days: number): Trial<'openMs' | 'commitMs' | 'kb'> {
  return {
    title: `A journal of ${days} ${days === 1 ? 'day' : 'days'}`,
    async run(rig) {
      await using scratch = await rig.scratchDirectory();
      const [holder, folderKey] = [generateSigningKey(), randomBytes(32)];
      const options = { dir: scratch.path, folderKey, ledgerReaders: [] };
      const endorsement = await endorseLedger(folderKey, holder);
      let record = await createJournal(options, endorsement, []);
      const definition = definitionSchema.parse({ name, instructions: 'You sort mail.', trigger: { every: '10m' } });
      const revision = { definition, digest: definitionDigest(definition), signer: holder.publicKey, signedAt: start };
      await record.commit([{ type: 'accepted', agent, revision, trigger: 'every 10m', unrun: 0, at: start }]);

      let runs = 0;
      while (runs < rig.scaled(days) * DEFAULT_RUNS_PER_DAY) {
        await Promise.all(Array.from({ length: 12 }, () => recordRun(record, runs++)));
        record.ledger.markShipped(record.ledger.head.seq);
      }
      const samples = await sample(51, async () => {
        const commitMs = await millisecondsOf(() => recordRun(record, runs++));
        await record.close();
        const openMs = await millisecondsOf(async () => (record = await openJournal(options)));
        return { commitMs, openMs, kb: (await stat(join(scratch.path, 'journal'))).size / 1000 };
      });
      await record.close();
      if (record.state.agents[agent]?.admittedSlots !== runs) throw new Error('The record lost a run.');
      return medians(samples);
    },
  };
}
