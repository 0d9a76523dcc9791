import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { contentKey } from './content-key.ts';

const context = mkdtempSync(join(tmpdir(), 'holdfast-context-'));
afterAll(() => rmSync(context, { recursive: true }));

function write(path: string, text: string) {
  mkdirSync(dirname(join(context, path)), { recursive: true });
  writeFileSync(join(context, path), text);
}
write('Dockerfile', 'FROM scratch\nCOPY --chown=1 a.txt \\\n  dist /app/\nCOPY --from=other elsewhere /app/\n');
write('.dockerignore', 'dist/ignored\n');

test.each([
  ['a.txt', true],
  ['dist/deep/bundle.js', true],
  ['dist/.hidden', true],
  ['dist/.agents/skills/SKILL.md', true],
  ['dist/ignored', false],
  ['elsewhere', false],
])('a change to %s rebuilds the image: %s', async (path, rebuilds) => {
  write(path, 'before');
  const before = await contentKey(join(context, 'Dockerfile'), context);
  write(path, 'after');
  expect((await contentKey(join(context, 'Dockerfile'), context)) !== before).toBe(rebuilds);
});
