import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parseAgentFolder } from '../crds/agent-folder.ts';
import { checkSkill } from '../crds/skill.ts';

const skills = join(import.meta.dirname, 'skills');
const textOf = (name) => readFileSync(join(skills, name, 'SKILL.md'), 'utf8');

test.each(readdirSync(skills))('%s is a valid skill', (name) => {
  expect(() => checkSkill(name, { 'SKILL.md': textOf(name) })).not.toThrow();
});

test("the agent builder's example is a valid agent that raises no warning", () => {
  const [, example] = /```yaml\n([^]*?)```/.exec(textOf('agent-builder'));
  expect(parseAgentFolder('Inbox triage', { 'agent.md': 'Triage.', 'agent.yaml': example })).toMatchObject({
    definition: { trigger: { feed: 'mail.changes' }, tools: ['mail'], limits: { runsPerDay: 48 } },
    warnings: [],
  });
});
