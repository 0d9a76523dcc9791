import * as z from 'zod';
import { mapOf, patterned, text } from './fields.ts';
import { InputError, inFolder, quoted } from './input-error.ts';
import { parseInput } from './parse-input.ts';
import { readYaml } from './yaml-text.ts';

/** Text files by relative path, with `/` between folders. */
export type Files = Record<string, string>;

export const MAX_FILE_BYTES = 256 * 1024;
export const MAX_SKILLS = 64;
const MAX_SKILL_FILES = 256;
export const MAX_PATH_BYTES = 255;
const MAX_FRONT_MATTER_BYTES = 16 * 1024;
const SKILL_FILE = 'SKILL.md';

export const skillNameSchema = patterned(
  /^[a-z0-9]+(-[a-z0-9]+)*$/,
  64,
  'must be lower-case words joined by hyphens, such as inbox-triage.',
);

export const fileTextSchema = text(MAX_FILE_BYTES).refine(
  (content) => Buffer.byteLength(content) <= MAX_FILE_BYTES,
  `is larger than ${MAX_FILE_BYTES / 1024} KiB. Shorten it.`,
);

export const skillFilesSchema = mapOf(z.string().max(MAX_PATH_BYTES), fileTextSchema, MAX_SKILL_FILES);

const switchSchema = z
  .unknown()
  .refine(
    (value) => typeof value !== 'object' && /^(true|false|yes|no|on|off|0|1)$/i.test(`${value as string}`),
    'must be true or false.',
  )
  .optional();
const renamedTo = (key: string) => z.never(`is not read. Write "${key}".`).optional();

/** What dsh's loader insists on. It passes over any other skill with no more than a log line. */
const frontMatterSchema = z.looseObject({
  name: skillNameSchema,
  description: z.string().min(1),
  'disable-model-invocation': switchSchema,
  'user-invocable': switchSchema,
  disableModelInvocation: renamedTo('disable-model-invocation'),
  modelInvocable: renamedTo('disable-model-invocation'),
  userInvocable: renamedTo('user-invocable'),
});

/** What version control, file managers and editors leave in a folder. */
export function isClutter(name: string): boolean {
  return /^(\.git|\.hg|\.svn|\.DS_Store|\._.*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|\..*\.sw[op]|.*~)$/i.test(
    name,
  );
}

function checkPaths(paths: string[]): void {
  // Compared as macOS and Windows do, so that an export never writes one file over another.
  const fold = (path: string) => path.normalize().toLowerCase();
  const taken = new Set<string>();
  for (const path of paths) {
    const refused = (name: string) => /^(\.{0,2}|__proto__)$|[\\\p{Cc}\p{Cs}]/u.test(name) || isClutter(name);
    if (Buffer.byteLength(path) > MAX_PATH_BYTES || path.split('/').some(refused)) {
      throw new InputError(`${quoted(path)} is not a path that a skill may hold`, {
        fix: `Use a relative path of up to ${MAX_PATH_BYTES} bytes, with "/" between folders and no ".." or ".git".`,
      });
    }
    if (taken.has(fold(path)))
      throw new InputError('differs from another file only in case', { file: path, fix: 'Rename one.' });
    taken.add(fold(path));
  }
  for (const path of paths) {
    const folded = fold(path);
    if ([...folded.matchAll(/\//g)].some(({ index }) => taken.has(folded.slice(0, index)))) {
      throw new InputError('lies in a folder that is also a file', { file: path, fix: 'Rename one.' });
    }
  }
}

/** Finds the front matter as people save it: after a byte-order mark or blank lines, with spaces after the dashes. */
function splitSkillFile(saved: string) {
  const lines = saved.split(/\r\n?|\n/);
  const opening = lines.findIndex((line) => line.trim() !== '');
  const closing = lines.findIndex((line, index) => index > opening && line.trimEnd() === '---');
  if (lines[opening]?.trim() !== '---' || closing < 0) {
    throw new InputError('has no front matter', {
      file: SKILL_FILE,
      line: Math.max(opening, 0) + 1,
      fix: 'Start it with four lines: "---", "name: …", "description: …" and "---".',
    });
  }
  return { opening, frontMatter: lines.slice(opening + 1, closing), body: lines.slice(closing + 1) };
}

/**
 * Throws an `InputError`, with file and line, for a skill that dsh would pass over or that could leave its folder.
 * Returns the name that the model knows it by.
 */
export function checkSkill(folder: string, files: Files): string {
  parseInput(skillNameSchema, folder, () => ({ field: "the skill's folder name" }));
  checkPaths(Object.keys(files));
  parseInput(skillFilesSchema, files, ([path]) => ({ file: path?.toString(), field: undefined }));
  const saved = files[SKILL_FILE];
  if (saved === undefined) {
    throw new InputError('is missing', { file: SKILL_FILE, fix: 'Add it, with exactly these capitals.' });
  }
  const { opening, frontMatter } = splitSkillFile(saved);
  const document = readYaml('\n'.repeat(opening + 1) + frontMatter.join('\n'), SKILL_FILE, MAX_FRONT_MATTER_BYTES);
  return parseInput(frontMatterSchema, document.value, (path) => ({ file: SKILL_FILE, line: document.lineOf(path) }))
    .name;
}

/** Checks each skill, and that none hides another. Errors name `<folder>/<file>`. */
export function checkSkills(skills: Record<string, Files>): void {
  const folders = new Map<string, string>();
  for (const [folder, files] of Object.entries(skills)) {
    inFolder(folder, () => {
      const name = checkSkill(folder, files);
      const other = folders.get(name);
      if (other)
        throw new InputError(`has the same name as the skill in ${other}`, { file: SKILL_FILE, fix: 'Rename one.' });
      folders.set(name, folder);
    });
  }
}

/** A checked skill's files as dsh's loader needs them: the first line of SKILL.md is exactly `---`. */
export function skillForWorker(files: Files): Files {
  const { frontMatter, body } = splitSkillFile(files[SKILL_FILE] ?? '');
  return { ...files, [SKILL_FILE]: ['---', ...frontMatter, '---', ...body].join('\n') };
}
