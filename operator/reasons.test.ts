import { readFile } from 'node:fs/promises';
import { expect, test } from '@jest/globals';
import { knownReason, reasons } from '../crds/reasons.ts';
import { attestationReasons } from '../egress/evidence/attestation-error.ts';
import { definitionRefusals, feedStates, holderPhases, podReasons, runReasons } from '../gateway/api/state.ts';

test('the troubleshooting guide has each reason code once, and no other', async () => {
  const guide = await readFile(`${import.meta.dirname}/../docs/troubleshooting.md`, 'utf8');
  const listed = guide.match(/^\| `[^|]+/gm)!.flatMap((cell) => cell.match(/\w+/g)!);
  expect(listed.sort()).toEqual(Object.keys(reasons).sort());
});

test('every code that a pod can report has a sentence', () => {
  const reported = [
    podReasons,
    holderPhases,
    definitionRefusals,
    runReasons,
    feedStates,
    Object.keys(attestationReasons),
  ].flat();
  // Status shows these two as `Moving` and `WaitingForChanges`.
  expect(reported.filter((code) => knownReason(code) === 'Unknown')).toEqual(['Moved', 'Polling']);
});

test('text that is no code never reaches a status', () => {
  expect(['Dear Alice', 'constructor', ''].map(knownReason)).toEqual(['Unknown', 'Unknown', 'Unknown']);
});
