import { readFile } from 'node:fs';
import { promisify } from 'node:util';

/** The `readFile` of fs/promises takes a short read for the end, and so cuts a file off at a damaged block in silence. */
export const readWhole = promisify(readFile);
