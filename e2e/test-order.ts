import { statSync } from 'node:fs';

interface TestFile {
  path: string;
}

/** These take longest, whatever their size. One that started last would keep everyone waiting. */
const SLOW = /\/(fleet|faults|package)(\.cluster)?\.test\.ts$/;
const weightOf = ({ path }: TestFile) => (SLOW.test(path) ? Number.MAX_SAFE_INTEGER : statSync(path).size);

/** jest's test sequencer. */
export default class SlowestFirst {
  sort(files: TestFile[]): TestFile[] {
    return files.toSorted((one, other) => weightOf(other) - weightOf(one));
  }

  cacheResults(): void {
    // The order needs no history, so a fresh clone gets the same.
  }
}
