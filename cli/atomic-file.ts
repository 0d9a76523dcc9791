import { randomUUID } from 'node:crypto';
import { link, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/** A crash leaves the old file or the new one, whole. Without `replace`, an existing file fails with EEXIST. */
export async function writeAtomically(
  path: string,
  contents: string | AsyncIterable<Buffer>,
  { mode, replace }: { mode: number; replace: boolean },
): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, contents, { mode, flag: 'wx', flush: true });
    await (replace ? rename : link)(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  await using directory = await open(dirname(path));
  await directory.sync();
}
