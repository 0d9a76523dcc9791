import { expect, test } from '@jest/globals';
import { parseQuantity } from './quantity.ts';

test('sizes are read as Kubernetes reads them', () => {
  expect(['1Gi', '1.5Mi', '1G', '512'].map(parseQuantity)).toEqual([2 ** 30, 1_572_864, 1e9, 512]);
});

test.each(['', '1GB', '1gi', '500m', '-1Gi'])('%j is refused', (text) => {
  expect(() => parseQuantity(text)).toThrow('such as 512Mi');
});
