/**
 * Compiles an anchored, case-sensitive glob: `*` is any text, `?` is one character, and `\` quotes the next.
 *
 * The stretches between stars have a fixed length, so the earliest place for each is always the best one. Matching
 * never backtracks over a star, and is linear in the text.
 */
export function compileGlob(pattern: string): (text: string) => boolean {
  const stretches: string[] = [];
  let stretch = '^';
  for (const [token] of pattern.matchAll(/\\?./gsu)) {
    if (token === '*') {
      stretches.push(stretch);
      stretch = '';
    } else {
      stretch += token === '?' ? '.' : RegExp.escape(token.replace(/^\\(?=.)/s, ''));
    }
  }
  const searches = [...stretches, `${stretch}$`].map((source) => new RegExp(source, 'gsu'));

  return (text) => {
    let position = 0;
    for (const search of searches) {
      search.lastIndex = position;
      if (!search.test(text)) return false;
      position = search.lastIndex;
    }
    return true;
  };
}
