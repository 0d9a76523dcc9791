import { type Definition, definitionFields, definitionSchema } from './agent.ts';
import { SETTINGS_FILE, readAgentSettings, writeAgentSettings } from './agent-settings.ts';
import { InputError, inFolder } from './input-error.ts';
import { parseInput } from './parse-input.ts';
import { type Files, checkSkills, isClutter } from './skill.ts';

export type { Files } from './skill.ts';

const INSTRUCTIONS_FILE = 'agent.md';
export const SKILLS_FOLDER = '.agents/skills';

export interface AgentFolder {
  definition: Definition;
  paused: boolean;
  warnings: string[];
}

/** Whether a file or folder belongs to the definition. Only these need their contents read. */
export function isDefinitionPath(path: string): boolean {
  return (
    path === INSTRUCTIONS_FILE ||
    path === SETTINGS_FILE ||
    path === '.agents' ||
    `${path}/`.startsWith(`${SKILLS_FOLDER}/`)
  );
}

/** A file that is not carried is named, unless nobody would expect it to be. */
function warningsAbout(path: string, files: Files): string[] {
  const meant = /^agents?\.ya?ml(\.txt)?$/i.test(path) && !(SETTINGS_FILE in files);
  if (meant) throw new InputError('would not be read', { file: path, fix: `Rename it to ${SETTINGS_FILE}.` });
  if (/^(state|runs)(\/|$)|^\.(?!agents\/)/.test(path)) return [];
  const hint = /^skills(\/|$)/.test(path) ? ` Skills go in ${SKILLS_FOLDER}/.` : '';
  return [`${path} is no part of the agent, and is left out.${hint}`];
}

function sortFiles(files: Files) {
  const skills = new Map<string, [string, string][]>();
  const warnings: string[] = [];
  for (const [path, text] of Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (path === INSTRUCTIONS_FILE || path === SETTINGS_FILE || path.split('/').some(isClutter)) continue;
    const [skill = '', ...inside] = path.startsWith(`${SKILLS_FOLDER}/`) ? path.split('/').slice(2) : [];
    if (inside.length > 0) {
      skills.set(skill, skills.get(skill) ?? []);
      skills.get(skill)?.push([inside.join('/'), text]);
    } else if (skill && /^\s*---/.test(text)) {
      throw new InputError('is a skill without a folder', {
        file: path,
        fix: `Move it to ${SKILLS_FOLDER}/<name>/SKILL.md.`,
      });
    } else if (!skill.startsWith('.')) {
      warnings.push(...warningsAbout(path, files));
    }
  }
  return {
    skills: Object.fromEntries([...skills].map(([name, found]) => [name, Object.fromEntries(found)])),
    warnings,
  };
}

/** Keeps agent.md and every skill file byte for byte. Errors name a path inside the folder. */
export function parseAgentFolder(folderName: string, files: Files): AgentFolder {
  // macOS may hand over an accent as a separate character.
  const name = parseInput(definitionFields.name, folderName.normalize(), () => ({ field: "the agent's name" }));
  const { skills, warnings } = sortFiles(files);
  const settings = readAgentSettings(files[SETTINGS_FILE] ?? '');
  const instructions = files[INSTRUCTIONS_FILE];
  if (instructions === undefined) {
    throw new InputError('is missing', { file: INSTRUCTIONS_FILE, fix: "Write the agent's instructions in it." });
  }
  parseInput(definitionFields.instructions, instructions, () => ({ file: INSTRUCTIONS_FILE }));
  inFolder(SKILLS_FOLDER, () => checkSkills(skills));
  return {
    definition: parseInput(definitionSchema, { name, instructions, skills, ...settings.fields }),
    paused: settings.paused,
    warnings: [...settings.warnings, ...warnings],
  };
}

export function renderAgentFolder(definition: Definition, paused: boolean): Files {
  const files: Files = {
    [INSTRUCTIONS_FILE]: definition.instructions,
    [SETTINGS_FILE]: writeAgentSettings(definition, paused),
  };
  for (const [skill, skillFiles] of Object.entries(definition.skills)) {
    for (const [path, text] of Object.entries(skillFiles)) files[`${SKILLS_FOLDER}/${skill}/${path}`] = text;
  }
  return files;
}
