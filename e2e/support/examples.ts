import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { checkout } from '../cluster/paths.ts';
import type { ImageName, Images } from '../images/images.ts';

/** Values by dotted path, such as `{'spec.runtime.limits.runsPerDay': 3}`. `undefined` removes the field. */
export type Changes = Record<string, unknown>;

/** A file of examples/ as YAML, with real images and a real key in place of its placeholders. */
export async function example(
  file: string,
  fill: { images: Images; key: string },
  changes: Changes = {},
): Promise<string> {
  const document = parseDocument(
    (await readFile(join(checkout, 'examples', file), 'utf8'))
      .replace(/^(#.*\n)+/, '')
      .replace(/registry\.example\/([\w-]+)@sha256:0+/g, (_, name: ImageName) => fill.images[name])
      .replace(/ed25519:A+/g, fill.key),
  );
  for (const [path, value] of Object.entries(changes)) {
    if (value === undefined) document.deleteIn(path.split('.'));
    else document.setIn(path.split('.'), document.createNode(value));
  }
  return document.toString();
}
