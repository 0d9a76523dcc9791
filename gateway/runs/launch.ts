import { renderAgentFolder } from '../../crds/agent-folder.ts';
import { parseQuantity } from '../../crds/quantity.ts';
import { skillForWorker, type Files } from '../../crds/skill.ts';
import type { FromWorker } from '../api/worker.ts';
import type { HolderParts } from '../holders/parts.ts';
import type { AgentInForce } from '../holders/roster.ts';
import { count } from '../pod/counters.ts';
import { startWorker, type Worker } from '../sandbox/worker.ts';
import type { WorkerScope } from './worker-scope.ts';
import { workerSocket } from './worker-socket.ts';

export interface Launch {
  /** Absent for chat, which sees every agent. */
  agent?: AgentInForce;
  scope(): WorkerScope | undefined;
  onMessage: (message: FromWorker) => void;
}

/** Starts a configured worker in its sandbox. Resolves with nothing, having recorded why, if it cannot start. */
export async function launchWorker(parts: HolderParts, launch: Launch): Promise<Worker | undefined> {
  const { pod, folder, roster, terms } = parts;
  const kind = launch.agent ? 'routine' : 'chat';
  count(pod.counters.workerStarts, kind);
  try {
    const worker = await startWorker({
      sandboxes: pod.sandboxes,
      folder,
      kind,
      agents: definitionMounts(launch.agent ? [launch.agent] : roster.all()),
      skills: skillMounts(parts),
      memoryBytes: parseQuantity(pod.runtime.limits.workerMemory),
      onRequest: workerSocket(parts, () => launch.scope()),
      onMessage: launch.onMessage,
    });
    const { name, contextWindow, maxOutputTokens } = pod.runtime.model;
    worker.send({
      type: 'configure',
      model: { name, contextWindow, maxOutputTokens },
      agent: launch.agent?.agent.name,
    });
    void worker.exited.then((exit) => exit === 'Stopped' || pod.events.add('WorkerExited', terms.holder, exit));
    return worker;
  } catch (error) {
    pod.events.fault('WorkerFailedToStart', error, terms.holder);
    return undefined;
  }
}

export function definitionMounts(agents: readonly AgentInForce[]): Record<string, Files> {
  const folders = agents.map(({ agent, revision: { definition } }) => {
    const skills = Object.entries(definition.skills).map(([name, files]) => [name, skillForWorker(files)] as const);
    return [
      agent.name,
      renderAgentFolder({ ...definition, skills: Object.fromEntries(skills) }, agent.paused),
    ] as const;
  });
  return Object.fromEntries(folders);
}

export function skillMounts({ journal }: HolderParts): Files {
  const paths = journal.state.skills.flatMap(({ name, files }) =>
    Object.entries(skillForWorker(files)).map(([path, text]) => [`${name}/${path}`, text] as const),
  );
  return Object.fromEntries(paths);
}
