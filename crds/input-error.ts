export interface Place {
  file?: string | undefined;
  line?: number | undefined;
  /** A dotted path, such as `trigger.every`. */
  field?: string | undefined;
}

/** Something that a user wrote is wrong. The message reads `file:line: field: problem. Fix.` */
export class InputError extends Error {
  override readonly name = 'InputError';
  readonly problem: string;
  readonly fix: string | undefined;
  readonly file: string | undefined;
  readonly line: number | undefined;
  readonly field: string | undefined;

  constructor(problem: string, { file, line, field, fix }: Place & { fix?: string | undefined } = {}) {
    const location = file && line ? `${file}:${line}` : file;
    super([location, field, fix ? `${problem}. ${fix}` : problem].filter(Boolean).join(': '));
    this.problem = problem;
    this.fix = fix;
    this.file = file;
    this.line = line;
    this.field = field;
  }

  /** The same error, placed by a caller who knows more about where the text came from. */
  at(place: Place): InputError {
    const { file, line, field, fix } = this;
    return new InputError(this.problem, { file, line, field, fix, ...place });
  }
}

export function tooLarge(file: string, maxBytes: number): InputError {
  const size = maxBytes < 2 ** 20 ? `${maxBytes / 1024} KiB` : `${maxBytes / 2 ** 20} MiB`;
  return new InputError(`is larger than ${size}`, { file, fix: 'Split or shorten it.' });
}

/** Quotes a user's text for a message, escaped and cut short. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

/** Runs `read`, and says of any `InputError` that its file lies in `folder`. */
export function inFolder<T>(folder: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw error.at({ file: error.file === undefined ? folder : `${folder.replace(/\/$/, '')}/${error.file}` });
  }
}
