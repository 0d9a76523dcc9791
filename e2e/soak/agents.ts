import { definitionSchema, type Definition } from '../../crds/agent.ts';
import { script, type Step } from '../services/script.ts';
import type { Plan } from './plan.ts';

export const RUN_CAP = 3;

export type AgentName = 'timer' | 'feed' | 'capped' | 'thrifty';

/** Each prompt starts with one, so that the model's own log says whose request it is. */
export const tagOf = (name: string) => `[[${name}]]`;
export const nameIn = (prompt: string) => /\[\[([\w-]+)]]/.exec(prompt)?.[1];

export const writeStep = (path: string, content: string): Step => ({
  tool: 'write',
  args: { file_path: path, content },
});

function define(name: AgentName, steps: Step[], fields: object): Definition {
  const prompt = `${tagOf(name)} ${script(...steps, { say: 'Done.' })}`;
  return definitionSchema.parse({ name, instructions: 'Follow the script.', prompt, tools: [], ...fields });
}

/** The cluster can read this one, so its secret comes from a mail. */
export function timerAgent({ periodSeconds }: Plan, secretMail: string): Definition {
  const steps = [
    { tool: 'mail.read', args: { id: secretMail } },
    { tool: 'mail.send', args: { to: 'team@example.com', subject: '{{run}}', body: '{{result}}' } },
    writeStep('runs/{{run}}.md', '{{run}} {{results}}'),
  ];
  return define('timer', steps, { trigger: { every: `${periodSeconds}s` }, tools: ['mail'] });
}

export function feedAgent({ periodSeconds }: Plan, marker: string): Definition {
  return define('feed', [writeStep('runs/{{run}}.md', `{{run}} ${marker}`)], {
    trigger: { feed: 'mail.changes' },
    debounce: '1s',
    minInterval: `${periodSeconds}s`,
    tools: ['mail'],
  });
}

/** Both spend their cap at once, and are due again all through the scenario. */
export function cappedAgents(): Definition[] {
  const trigger = { every: '1s' };
  return [
    define('capped', [], { trigger, limits: { runsPerDay: RUN_CAP } }),
    define('thrifty', [], { trigger, limits: { tokensPerDay: 1 } }),
  ];
}
