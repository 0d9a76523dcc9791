/** RFC 3339 in UTC, to the second, as Kubernetes shows times. */
export function formatTime(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** RFC 3339, or nothing. A time with no offset would mean something else on each machine. */
export function parseTime(typed: string): number | undefined {
  const text = typed.toUpperCase().replace(' ', 'T');
  const [, day] = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/.exec(text) ?? [];
  const time = Date.parse(text);
  // Date.parse takes 30 February for a day in March.
  return day && !Number.isNaN(time) && formatTime(Date.parse(day)).startsWith(day) ? time : undefined;
}
