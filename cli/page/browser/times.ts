import { element } from './dom.ts';

const relative = new Intl.RelativeTimeFormat('en', { numeric: 'auto' });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const units = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

function fromNow(time: number): string {
  const distance = time - Date.now();
  const [unit, length] = units.find(([, each]) => Math.abs(distance) >= each) ?? [];
  if (unit && length) return relative.format(Math.round(distance / length), unit);
  return distance > 0 ? 'within a minute' : 'just now';
}

export function exactTime(time: number): string {
  return exact.format(time);
}

/** Such as "in 2 hours", kept current by `refreshTimes`. */
export function relativeTime(time: number): HTMLElement {
  return element('time', { datetime: new Date(time).toISOString(), title: exactTime(time) }, fromNow(time));
}

export function refreshTimes(): void {
  for (const node of document.querySelectorAll('time')) node.textContent = fromNow(Date.parse(node.dateTime));
}
