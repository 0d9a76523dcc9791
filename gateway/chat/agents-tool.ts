import { parseAgentFolder, renderAgentFolder } from '../../crds/agent-folder.ts';
import { definitionDigest } from '../../crds/agent.ts';
import { InputError } from '../../crds/input-error.ts';
import type { Files } from '../../crds/skill.ts';
import type { AskSubject } from '../api/ask.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import type { AgentsOperation, AgentsReply } from '../api/worker.ts';
import type { HolderParts } from '../holders/parts.ts';

/** Chat's `agents` tool. It reads, pauses and asks; only the wallet changes a definition or a skill. */
export async function operateAgents(parts: HolderParts, operation: AgentsOperation): Promise<AgentsReply> {
  try {
    return { ok: true, result: await perform(parts, operation) };
  } catch (error) {
    if (error instanceof InputError || error instanceof GatewayRefusal) return { ok: false, problem: error.message };
    throw error;
  }
}

async function perform(parts: HolderParts, operation: AgentsOperation): Promise<unknown> {
  const { roster, journal, definitions } = parts;
  switch (operation.operation) {
    case 'list':
      return list(parts);
    case 'read':
      return { files: read(parts, operation.kind, operation.name) };
    case 'propose':
      return operation.kind === 'agent'
        ? proposeAgent(parts, operation.name, operation.files)
        : proposeSkill(parts, operation.name, operation.files);
    case 'remove': {
      const { kind, name } = operation;
      if (kind === 'skill') return proposeSkill(parts, name, null);
      definitions.removal(name, 0);
      return ask(parts, { kind: 'removal', agent: name });
    }
    case 'pause': {
      const { key, agent } = roster.named(operation.name);
      if (!operation.paused) {
        throw new GatewayRefusal(
          'WalletOnly',
          'Only the holder can resume an agent: on the wallet page, or with `holdfast agent resume`.',
        );
      }
      await journal.commit([{ type: 'paused', agent: key, paused: true }]);
      return `${agent.name} is paused.`;
    }
  }
}

function list({ roster, journal, terms, asks }: HolderParts) {
  return {
    agents: roster.all().map((found) => ({
      name: found.agent.name,
      managedIn: found.revision.privateId ? 'chat' : 'cluster',
      trigger: found.revision.definition.trigger ?? 'manual',
      pausedBy: roster.pausesOf(found),
      lastRun: found.agent.runs[0]?.outcome,
    })),
    skills: journal.state.skills.map(({ name }) => name),
    tools: terms.servers(),
    waitingForHolder: asks.open.length,
  };
}

function read({ roster, journal }: HolderParts, kind: 'agent' | 'skill', name: string): Files {
  if (kind === 'agent') {
    const { agent, revision } = roster.named(name);
    return renderAgentFolder(revision.definition, agent.paused);
  }
  const skill = journal.state.skills.find((known) => known.name === name);
  if (!skill) throw new GatewayRefusal('UnknownSkill', `There is no skill named ${JSON.stringify(name)}.`);
  return skill.files;
}

function proposeAgent(parts: HolderParts, name: string, files: Files): string {
  const { definition, paused, warnings } = parseAgentFolder(name, files);
  parts.definitions.checkPrivate(definition);
  const subject = {
    kind: 'definition',
    origin: 'private',
    definition,
    digest: definitionDigest(definition),
    paused,
  } as const;
  const replaces = (other: AskSubject) =>
    other.kind === 'definition' && other.origin === 'private' && other.definition.name === name;
  return [ask(parts, subject, replaces), ...warnings.map((warning) => `Warning: ${warning}`)].join('\n');
}

function proposeSkill(parts: HolderParts, name: string, files: Files | null): string {
  parts.definitions.skill(name, files);
  return ask(parts, { kind: 'skill', name, files }, (other) => other.kind === 'skill' && other.name === name);
}

function ask({ asks }: HolderParts, subject: AskSubject, replaces?: (other: AskSubject) => boolean): string {
  const id = asks.raise(subject, replaces);
  if (!id) throw new GatewayRefusal('TooManyAsks', 'Too many asks are open. The holder must answer some first.');
  return `Ask ${id} now waits for the holder. Nothing changes until they approve it on their wallet page, or with \`holdfast approve ${id}\`.`;
}
