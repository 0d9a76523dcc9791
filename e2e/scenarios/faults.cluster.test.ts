import { randomBytes } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { checks } from '../soak/checks.ts';
import type { Evidence } from '../soak/evidence.ts';
import { faults } from '../soak/faults.ts';
import { shortPlan } from '../soak/plan.ts';
import { runScenario } from '../soak/scenario.ts';
import { Site } from '../support/site.ts';

let evidence: Evidence;

beforeAll(async () => {
  const site = await Site.create(`faults-${randomBytes(3).toString('hex')}`);
  try {
    evidence = await runScenario(site, shortPlan, 1, (line) => process.stderr.write(`${line}\n`));
  } finally {
    await site.close({ keep: Boolean(process.env.KEEP) });
  }
}, 900_000);

test("each kind of fault but the API server's restart was injected, and the product recovered from it", () => {
  const survived = evidence.faults.filter(({ seen }) => seen).map(({ name }) => name);
  expect(new Set([...survived, 'api-restart'])).toEqual(new Set(Object.keys(faults)));
  expect(evidence.holders).toHaveLength(shortPlan.holders);
});

test.each(Object.entries(checks))('%s', (_, check) => {
  expect([...check(evidence)]).toEqual([]);
});
