import { diffArrays } from 'diff';
import type { Attested } from '../../egress/identity/attested.ts';
import { table } from '../output.ts';
import { nameOfPlace, type Facts, type Place } from '../wallet/enrolment.ts';
import { SIMULATED_WARNING } from './facts.ts';

export interface FactChange {
  heading: string;
  change: 'added' | 'removed';
  line: string;
}

export function factChanges(before: Facts, after: Facts): FactChange[] {
  return [...new Set([...Object.keys(after), ...Object.keys(before)])].flatMap((heading) =>
    diffArrays(before[heading] ?? [], after[heading] ?? [])
      .filter(({ added, removed }) => added || removed)
      .flatMap(({ added, value }) =>
        value.map((line) => ({ heading, change: added ? 'added' : 'removed', line }) as const),
      ),
  );
}

export interface ConsentScreen {
  place: Place;
  pod: Attested;
  facts: Facts;
  /** Absent the first time. */
  changes?: FactChange[];
  next?: { identity: string; changes: FactChange[] };
  consequences: string[];
}

export function renderConsentScreen({ place, pod, facts, changes, next, consequences }: ConsentScreen): string {
  const signed = pod.signature ? `Serial ${pod.signature.serial}, by ${pod.signature.publisher}` : 'By nobody';
  const rows = Object.entries({ ...facts, Signed: [signed] }).flatMap(([heading, lines]) =>
    lines.map((line, index) => [index === 0 ? `  ${heading}` : '', line]),
  );
  const paragraphs = [
    `The pod of harness ${nameOfPlace(place)} gave evidence, on this connection, that it is:`,
    table(rows),
    changes &&
      (changes.length > 0
        ? `Since you last consented:\n${renderChanges(changes)}`
        : 'Nothing has changed since you last consented.'),
    next && `The next runtime, ${next.identity}, differs like this:\n${renderChanges(next.changes)}`,
    pod.platform === 'simulated' && `SIMULATED. ${SIMULATED_WARNING}`,
    consequences.join('\n'),
  ];
  return `${paragraphs.filter(Boolean).join('\n\n')}\n`;
}

function renderChanges(changes: FactChange[]): string {
  return table(changes.map(({ heading, change, line }) => [`  ${change === 'added' ? '+' : '-'} ${heading}`, line]));
}
