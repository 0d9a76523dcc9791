import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { jsonText } from './output.ts';
import { visible, visibleLine } from './visible-text.ts';

const anyText = fc.string({
  unit: fc
    .oneof(fc.integer({ min: 0, max: 0xa0 }), fc.integer({ min: 0x2000, max: 0x2070 }))
    .map((code) => String.fromCharCode(code)),
});
const acting = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/u;

test('no control or direction mark survives, and JSON still reads the same', async () => {
  const holds = (text: string) => {
    expect(visibleLine(text)).not.toMatch(acting);
    expect(jsonText(text)).not.toMatch(acting);
    expect(JSON.parse(jsonText(text))).toBe(text);
  };
  await fc.assert(fc.property(anyText, holds), { seed: 1 });
});

test('ordinary writing is left alone', () => {
  const text = 'Café 日本語 می‌خواهم 👩‍💻 ❤️\n\tindented';
  expect(visible(text)).toBe(text);
});

test('text hidden in invisible characters is spelled out', () => {
  expect(visible('a\u200bb\u200d 😀\u{e0101}\u{e0041}')).toBe('a\\u{200b}b\\u{200d} 😀\\u{e0101}\\u{e0041}');
});
