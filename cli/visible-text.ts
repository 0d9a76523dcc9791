// Controls can drive a terminal. Direction marks and invisible characters can hide text from the
// person who is approving it, while a model still reads them.
const hidden = /(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
// Joiners and presentation selectors are ordinary spelling in emoji and in several scripts.
const spelling = /(?<=[^\p{ASCII}\p{Default_Ignorable_Code_Point}])(?:\ufe0f\u200d?|\ufe0e|\u200c|\u200d)/u;
const spellingOrHidden = new RegExp(`(${spelling.source})|${hidden.source}`, 'gu');

/** Spells out every character that would act on the display, or not show at all. */
export function visible(text: string): string {
  return text.replace(
    spellingOrHidden,
    (character, kept?: string) => kept ?? `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

/** For a name or a table cell, which must not be able to forge a line of its own. */
export function visibleLine(text: string): string {
  return visible(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
}
