import type { Ask } from '../api/ask.ts';
import { agentIdOf } from '../api/ids.ts';
import type { ConsentedHolder } from './consented-holder.ts';
import type { Amendment } from './definitions.ts';

export interface Answer {
  id: string;
  approve: boolean;
  at: number;
  signature?: string | undefined;
}

/** Only the holder API calls this, so only the wallet answers. */
export async function answerAsk(holder: ConsentedHolder, answer: Answer): Promise<void> {
  const ask = holder.asks.find(answer.id);
  const { events, ledger } = answer.approve ? await approval(holder, ask, answer) : denial(ask);
  const closed = holder.asks.close(ask.id, answer.approve, events, ledger);
  if (ask.subject.kind === 'definition' && ask.subject.origin === 'cluster') {
    holder.outdateOffer(agentIdOf(ask.subject.definition.name));
  }
  await closed;
}

async function approval(
  { definitions, roster }: ConsentedHolder,
  { id, subject }: Ask,
  answer: Answer,
): Promise<Amendment> {
  switch (subject.kind) {
    case 'definition':
      return definitions.signedByHolder(subject, answer.signature);
    case 'removal':
      return definitions.removal(subject.agent, answer.at);
    case 'skill':
      return definitions.skill(subject.name, subject.files);
    case 'access':
      return { events: [], ledger: [] };
    case 'call': {
      if (subject.agent === undefined) return { events: [], ledger: [] };
      const pass = { id, tool: subject.tool, args: subject.args };
      return { events: [{ type: 'passGranted', agent: roster.named(subject.agent).key, pass }], ledger: [] };
    }
  }
}

/** A no is remembered where the same ask would otherwise come straight back. */
function denial({ subject }: Ask): Amendment {
  if (subject.kind === 'access')
    return { events: [{ type: 'accessDenied', tool: subject.tool, denied: true }], ledger: [] };
  if (subject.kind !== 'definition' || subject.origin !== 'cluster') return { events: [], ledger: [] };
  return {
    events: [{ type: 'declined', agent: agentIdOf(subject.definition.name), digest: subject.digest }],
    ledger: [],
  };
}
