import type { Move, Turn } from './conversation.ts';

export const assistantName = 'Inbox assistant';

const files = {
  'agent.md': `You triage the holder's mail. Use the inbox-triage skill, read what arrived, and write a short report under runs/.
Never send mail.
`,
  'agent.yaml': `prompt: Triage the mail that has just arrived.
trigger:
  on: mail.changes
debounce: 2s
min_interval: 5s
tools: [mail]
`,
};

/** In chat, answers a wish for help with the inbox by proposing an agent. */
export function proposeAssistant({ prompt, tools, skills, results }: Turn): Move | undefined {
  if (!tools.includes('agents') || !/\binbox\b/i.test(prompt) || !/\b(assistant|agent)\b/i.test(prompt))
    return undefined;
  if (results.length === 0 && skills.includes('agent-builder')) {
    return { calls: [{ tool: 'skill', args: { name: 'agent-builder' } }] };
  }
  const proposal = results.find(({ tool }) => tool === 'agents')?.text;
  if (proposal === undefined) {
    return { calls: [{ tool: 'agents', args: { operation: 'propose', kind: 'agent', name: assistantName, files } }] };
  }
  if (proposal.startsWith('Error')) return { say: `The agent was not accepted. ${proposal}` };
  return {
    say: `I have proposed **${assistantName}**. It reads new mail as it arrives and writes you a short report. It starts once you approve it in your wallet.`,
  };
}
