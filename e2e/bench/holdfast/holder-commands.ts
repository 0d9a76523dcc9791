import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Agent, fetch } from 'undici';
import { lookUpAsLoopback } from '../../cluster/loopback.ts';
import { execa } from 'execa';
import { Session } from '../../../cli/holder/session.ts';
import { writeArchive } from '../../../gateway/api/archive.ts';
import type { Person } from '../../support/person.ts';
import type { Fleet } from '../rig/fleet.ts';
import { medians, millisecondsOf, sample, sum } from '../statistics.ts';
import type { Trial } from '../trial.ts';

/** Someone with the real executable, who reaches their pod through the relay. */
async function newcomer(fleet: Fleet, name: string): Promise<{ person: Person; consentMs: number }> {
  const { site, relay } = fleet;
  const person = await site.addHolder(name);
  await site.waitForStatus('holder', name, ({ state }) => state === 'AwaitingConsent');
  const place = ['-n', site.namespace, '--harness=main', `--relay=${relay}`];
  return {
    person,
    consentMs: await millisecondsOf(() => person.run('consent', ...place, '--allow-simulated', '--yes')),
  };
}

async function millisecondsToChat(person: Person): Promise<number> {
  const started = performance.now();
  const command = person.attempt('open', '--no-browser', '-o', 'json');
  try {
    const printed = once(createInterface(command.stdout), 'line') as Promise<[string]>;
    const [links] = await Promise.race([printed, command.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
    const link = new URL((JSON.parse(links) as { chat: string }).chat);
    const dispatcher = new Agent({ connect: { lookup: lookUpAsLoopback } });
    const cookie = String(
      (await fetch(link, { redirect: 'manual', dispatcher })).headers.get('set-cookie')?.split(';')[0],
    );
    const reply = await fetch(new URL('/api/workspace.list', link), {
      dispatcher,
      method: 'POST',
      headers: { cookie, origin: link.origin, 'content-type': 'application/json' },
      body: JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method: 'workspace.list', payload: {} }),
    });
    const text = await reply.text();
    if (!text.includes('"ok":true')) throw new Error(`Chat did not list its workspaces: ${text}`);
    return performance.now() - started;
  } finally {
    command.kill();
    await command;
  }
}

export const holderCommands: Trial<'consentMs' | 'listMs' | 'chatMs'> = {
  title: "A holder's first commands",
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const samples = await sample(3, async (index) => {
      const { person, consentMs } = await newcomer(fleet, `newcomer-${index}`);
      const listMs = await millisecondsOf(() => person.run('agent', 'list'));
      const chatMs = await millisecondsToChat(person);
      // Or chat's worker would stay for five minutes.
      await person.run('revoke');
      return { consentMs, listMs, chatMs };
    });
    return medians(samples);
  },
};

export const largeFolder: Trial<'pullSeconds' | 'moveSeconds'> = {
  title: 'Pulling and moving a folder of 1 GB',
  async run(rig) {
    const fleet = await rig.fleet('busy');
    const { publisher, namespace } = fleet.site;
    const { person } = await newcomer(fleet, 'collector');
    await mkdir(join(person.dir, 'archive'));
    await person.write('archive/agent.md', 'You keep reports.\n');
    await person.run('agent', 'push', 'archive');

    // Nine tenths of the bytes are in large files, and nine tenths of the files are small.
    const sizes = [...Array<number>(rig.scaled(100)).fill(9e6), ...Array<number>(rig.scaled(1000)).fill(1e5)];
    const noise = randomBytes(Math.max(...sizes));
    const files = sizes.map((size, index) => ({
      path: ['agents', 'archive', 'runs', `${index}.bin`],
      size,
      contents: [noise.subarray(0, size)],
    }));
    await (
      await Session.open({ wallet: person.wallet })
    ).run(({ client }) => client.uploadArchive(writeArchive(files)));

    const moveMs = await millisecondsOf(() => publisher.run('holder', 'move', person.name, '-n', namespace));
    const pullMs = await millisecondsOf(() => person.run('agent', 'pull', 'archive', 'pulled'));
    const runs = join(person.dir, 'pulled/runs');
    const pulled = await Promise.all((await readdir(runs)).map(async (name) => (await stat(join(runs, name))).size));
    if (sum(pulled) !== sum(sizes)) throw new Error(`${sum(pulled)} of ${sum(sizes)} bytes came back.`);
    await rm(runs, { recursive: true });
    // Or the next trial's journal writes would queue behind these.
    await execa`sync --file-system ${person.dir}`;
    return { pullSeconds: pullMs / 1000, moveSeconds: moveMs / 1000 };
  },
};
