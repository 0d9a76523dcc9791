import { expect, test } from '@jest/globals';
import { parseQuantity, parseServedQuantity } from './quantity.ts';

test('sizes are read as Kubernetes reads them', () => {
  expect(['1Gi', '1.5Mi', '1G', '512'].map(parseQuantity)).toEqual([2 ** 30, 1_572_864, 1e9, 512]);
});

test.each(['', '1GB', '1gi', '500m', '-1Gi'])('%j is refused', (text) => {
  expect(() => parseQuantity(text)).toThrow('such as 512Mi');
});

test.each([
  ['1.1Gi', '1181116006400m'],
  ['1.2Ti', '1319413953331200m'],
  ['1024Ti', '1Pi'],
  ['1000T', '1P'],
  ['1.5Gi', '1536Mi'],
  ['50G', '50e9'],
  ['512', '512'],
])('%s is the same size when the API server gives it back as %s', (written, served) => {
  expect(parseServedQuantity(served)).toBe(parseQuantity(written));
});
