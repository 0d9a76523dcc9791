import { delimiter } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadConfig } from './process.ts';

test('a process does not guess which of several kubeconfigs is meant', () => {
  expect(() => loadConfig({} as any, ['staging', 'production'].join(delimiter))).toThrow('--kubeconfig');
});
