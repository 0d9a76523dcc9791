import * as fc from 'fast-check';

const pieces = [
  ...[
    '\n',
    '\n',
    '\n',
    '\r\n',
    '\r',
    ' ',
    '  ',
    '\t',
    '\uFEFF',
    '\u00a0',
    '\u0085',
    '\u2028',
    '\x1b',
    '\x7f',
    '\uffff',
  ],
  ...['---', '...', '#', ': ', ':', '- ', '"', "'", '\\', '|', '>', '*', '&', '!', '%', '{', '[', ',', '<<', '=', '~'],
  ...['yes', 'on', 'N', 'null', 'Null', '1', '0x1F', '1e3', '1_0', '17:30', '2027-01-01', '.inf', '2h', '{{ x }}'],
  ...['word', 'word', 'é', 'e\u0301', '日本語', 'שלום', '🙂'],
];

/** Text made of all that YAML readers treat specially. */
export const awkwardText = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 8 });
