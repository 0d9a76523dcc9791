import { renderAgentFolder } from '../../crds/agent-folder.ts';
import type { Definition } from '../../crds/agent.ts';
import type { Ask } from '../../gateway/api/ask.ts';
import type { holderMethods } from '../../gateway/api/holder.ts';
import type { Output } from '../../gateway/api/rpc.ts';
import { fileChanges, type FileChange } from './file-changes.ts';

export type Definitions = Output<typeof holderMethods, 'definitions'>;

/** An ask as the terminal and the page both show it. Any of its text may have been written by a model. */
export interface AskView {
  id: string;
  kind: Ask['subject']['kind'];
  raisedAt: number;
  title: string;
  /** What approving does. */
  effect: string;
  quote?: { label: string; text: string };
  files: FileChange[];
}

export function shortId({ id }: Pick<Ask, 'id'>): string {
  return id.slice(0, 12);
}

export function titleOf({ subject }: Ask): string {
  switch (subject.kind) {
    case 'definition':
      return `Agent "${subject.definition.name}", ${subject.origin === 'cluster' ? 'from the cluster' : 'proposed in chat'}`;
    case 'removal':
      return `Remove agent "${subject.agent}"`;
    case 'skill':
      return `${subject.files ? 'Save' : 'Remove'} skill "${subject.name}"`;
    case 'access':
      return `Tool ${subject.tool} needs you`;
    case 'call':
      return `${subject.agent === undefined ? 'Chat' : `Agent "${subject.agent}"`} wants to call ${subject.tool}`;
  }
}

export function describeTrigger({ trigger }: Definition): string {
  if (trigger?.every) return `every ${trigger.every}`;
  if (trigger?.at) return `at "${trigger.at}" (${trigger.timeZone ?? 'UTC'})`;
  return trigger?.feed ? `when ${trigger.feed} reports changes` : 'only when asked';
}

export function definitionChanges(definition: Definition, paused: boolean, { agents }: Definitions): FileChange[] {
  const current = agents.find((agent) => agent.definition.name === definition.name);
  return fileChanges(
    current ? renderAgentFolder(current.definition, current.paused) : {},
    renderAgentFolder(definition, paused),
  );
}

export function viewOf(ask: Ask, definitions: Definitions): AskView {
  const { id, raisedAt, subject } = ask;
  const view = { id, raisedAt, kind: subject.kind, title: titleOf(ask), files: [] };
  switch (subject.kind) {
    case 'definition': {
      const { definition, paused } = subject;
      const { tools } = definition;
      const access = tools ? `these outside tools: ${tools.join(', ') || 'none'}` : "all of the harness's tools";
      return {
        ...view,
        effect: `Approving signs this exact text. The agent then runs ${describeTrigger(definition)}, and may use ${access}.`,
        files: definitionChanges(definition, paused, definitions),
      };
    }
    case 'removal':
      return { ...view, effect: 'Approving stops the agent for good. What its runs wrote is kept.' };
    case 'skill':
      return {
        ...view,
        effect: 'Chat and all of your agents can use your general skills.',
        files: fileChanges(
          definitions.skills.find(({ name }) => name === subject.name)?.files ?? {},
          subject.files ?? {},
        ),
      };
    case 'access':
      return {
        ...view,
        effect: 'If you trust the request, do what it says, then approve so that the tool is tried again.',
        quote: { label: 'The tool says', text: subject.message },
      };
    case 'call': {
      const owner = subject.authority === 'holder' ? 'your' : `the ${subject.authority}'s`;
      const cause = subject.rule === null ? 'The default' : `Rule "${subject.rule}"`;
      return {
        ...view,
        effect: `${cause} of ${owner} policy holds this call. Approving lets this exact call through, once.`,
        quote: { label: 'Arguments', text: JSON.stringify(subject.args ?? {}, undefined, 2) },
      };
    }
  }
}
