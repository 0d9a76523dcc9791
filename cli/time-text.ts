/** RFC 3339 in UTC, to the second, as Kubernetes shows times. */
export function formatTime(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
}
