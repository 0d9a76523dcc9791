import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { glob, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';

function copiedPaths(dockerfile: string): string[] {
  return [...dockerfile.replaceAll('\\\n', ' ').matchAll(/^COPY (?!.*--from=)(.+)$/gm)].flatMap(([, words = '']) =>
    words
      .trim()
      .split(/\s+/)
      .filter((word) => !word.startsWith('--'))
      .slice(0, -1),
  );
}

/** Changes exactly when the Dockerfile, or a file that it copies from the context, does. */
export async function contentKey(dockerfile: string, context: string): Promise<string> {
  const text = await readFile(dockerfile, 'utf8');
  const hash = createHash('sha256').update(`${process.version}\0${text}`);
  const patterns = copiedPaths(text).flatMap((path) => [path, join(path, '**/{*,.*}'), join(path, '**/.*/**')]);
  const ignoreFile = join(context, '.dockerignore');
  const exclude = existsSync(ignoreFile) ? (await readFile(ignoreFile, 'utf8')).trim().split('\n') : [];
  for (const path of [...new Set(await Array.fromAsync(glob(patterns, { cwd: context, exclude })))].sort()) {
    const file = join(context, path);
    if ((await stat(file)).isFile()) hash.update(`\0${path}\0`).update(await readFile(file));
  }
  return hash.digest('hex').slice(0, 20);
}
