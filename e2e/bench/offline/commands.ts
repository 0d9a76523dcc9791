import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { checkout } from '../../cluster/paths.ts';
import { Person } from '../../support/person.ts';
import { median, millisecondsOf, sample } from '../statistics.ts';
import type { Trial } from '../trial.ts';

/** Each is given a number that no earlier call had. */
const commands = {
  help: () => ['--help'],
  'agent-check': () => ['agent', 'check', 'triage'],
  'agent-import': () => ['agent', 'import', 'triage', '--holder=alice'],
  'agent-export': (call: number) => ['agent', 'export', 'agent.yaml', `exported-${call}`],
  'policy-check': () => ['policy', 'check', 'policy.yaml', '--tool=mail.send', '--args={"to":"eve@example.org"}'],
  measure: () => ['measure', 'harness.yaml'],
  sign: () => ['sign', 'agent.yaml'],
  'front-manifest': () => ['front', 'manifest', 'fronts/model.yaml'],
  'wallet-show': () => ['wallet', 'show'],
};
type Command = keyof typeof commands;
export const offlineCommandNames = Object.keys(commands) as Command[];

const policy = 'rules:\n  - {name: inside, tool: mail.send, args: {/to: {notGlob: "*@example.com"}}, verdict: deny}\n';

export const offlineCommands: Trial<Command> = {
  title: 'Offline commands',
  async run(rig) {
    await using scratch = await rig.scratchDirectory();
    const author = await Person.create('author', scratch.path);
    await cp(join(checkout, 'examples'), author.dir, { recursive: true });
    await author.write('policy.yaml', policy);
    await author.run('agent', 'export', 'agent.yaml', 'triage');

    const times = {} as Record<Command, number>;
    for (const name of offlineCommandNames) {
      times[name] = median(await sample(7, (call) => millisecondsOf(() => author.run(...commands[name](call)))));
    }
    return times;
  },
};
