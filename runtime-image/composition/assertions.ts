// What must hold of any image, whatever the allow-list says. The lists here are kept apart from it on purpose.
import { basename } from 'node:path';
import type { Composition } from './allow-list.ts';

export const dshVersion = '0.1.0-rc.8';

export interface Image {
  composition: Composition;
  /** Every package with code in the image, whether a row names it or another package imports it. */
  packages: { name: string; version: string }[];
  files: string[];
}

const shortName = (name: string) => name.replace(/^@deepseek-ai\/(dsh-|cordis-plugin-)?/, '');

const coreRows = [
  ...['llm', 'session', 'agent', 'agent-loop', 'tools', 'system-prompt', 'skill', 'compaction-basic'],
  ...['model', 'persona', 'signed-skills', 'policy', 'result-scan', 'peer-tools'].map((name) => `holdfast/${name}`),
];

const requiredRows = {
  routine: [...coreRows, 'session-persistence-jsonl'],
  chat: [...coreRows, 'holdfast/recent-sessions', 'holdfast/agents-tool', 'client-connection'],
};

const excludedGroups = {
  'public web': /^(web|web-(search|fetch)-.*|tool-web|mcp-client)$/,
  'another model route': /^(llm-pi-ai|settings-file|credentials-local|client-ui-(settings-models|model-selection))$/,
  reporting: /telemetry|feedback/,
  'runtime installation': /(^|-)hmr$|^cordis-(host|client)-runner$|^(tool|client-ui)-cordis$|settings-plugin/,
  'dead weight': /tool-result-pruner|pwsh|^skill-badge$|^session-title-.*llm$/,
};

const routineMayNotHave = {
  'a shell': /bash|shell|terminal|code-runtime/,
  subagents: /subagent|workflow|ralph/,
  questions: /ask-user|user-questions|user-approval/,
  'agent editing': /agents-tool/,
};

function matches(groups: Record<string, RegExp>, names: string[]): [name: string, group: string][] {
  return [...new Set(names)].flatMap((name) =>
    Object.entries(groups).flatMap(([group, pattern]) => (pattern.test(shortName(name)) ? [[name, group]] : [])),
  ) as [string, string][];
}

function* missingRows({ composition }: Image) {
  for (const kind of ['routine', 'chat'] as const) {
    const present = new Set(composition[kind].map(({ name }) => shortName(name)));
    for (const name of requiredRows[kind]) if (!present.has(name)) yield `the ${kind} tree lacks the core row ${name}`;
  }
}

function* excludedRows({ composition, packages }: Image) {
  const names = [...composition.routine, ...composition.chat, ...packages].map(({ name }) => name);
  for (const [name, group] of matches(excludedGroups, names)) yield `${name} is excluded: ${group}`;
}

function* routinePowers({ composition }: Image) {
  const names = composition.routine.map(({ name }) => name);
  for (const [name, power] of matches(routineMayNotHave, names)) yield `${name} gives the routine preset ${power}`;
}

function* foreignModelUrls({ composition }: Image) {
  for (const { name, config } of [...composition.routine, ...composition.chat]) {
    // With no URL, dsh's adapter calls DeepSeek's public API.
    const isModelRow = name === 'holdfast/model' || shortName(name) === 'llm-deepseek';
    if (isModelRow && config?.baseURL !== 'http://gateway.invalid/v1')
      yield `the model URL of ${name} is not the gateway's`;
  }
}

function* instructionFiles({ files }: Image) {
  for (const file of files) {
    if (/^(agents|claude)(\.local)?\.md$/i.test(basename(file)))
      yield `${file} would be instructions that nobody signed`;
  }
}

function* otherVersions({ packages }: Image) {
  for (const { name, version } of packages) {
    if (name.startsWith('@deepseek-ai/dsh') && version !== dshVersion) yield `${name} is ${version}, not ${dshVersion}`;
  }
}

export function problemsWith(image: Image): string[] {
  const checks = [missingRows, excludedRows, routinePowers, foreignModelUrls, instructionFiles, otherVersions];
  return [...new Set(checks.flatMap((check) => [...check(image)]))];
}
