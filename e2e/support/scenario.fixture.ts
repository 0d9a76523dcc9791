import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, test } from '@jest/globals';
import type { ServiceControl } from '../services/control-client.ts';
import type { Changes } from './examples.ts';
import { summary } from './host-view.ts';
import type { Installation } from './person.ts';
import { Site } from './site.ts';

const timeoutMs = 300_000;

export interface ScenarioOptions extends Installation {
  /** The chart's values. */
  values?: object;
  /** Changes to examples/harness.yaml, which has one replica here. A function may first apply more peers. */
  harness?: Changes | ((site: Site) => Promise<Changes>);
}

export interface Scenario {
  site: Site;
  model: ServiceControl;
  mail: ServiceControl;
}

/**
 * Gives a test file a namespace of its own, with the operator, the model, the mail server and a ready Harness `main`.
 * Its `test` and `beforeAll` pass those on, allow five minutes, and print the namespace's state on failure.
 * With KEEP=1 the namespace stays afterwards.
 */
export function scenario(name: string, { values, harness = {}, ...installation }: ScenarioOptions = {}) {
  const state = {} as Scenario;
  const explained = (body: (scenario: Scenario) => Promise<unknown>) => async () => {
    try {
      await body(state);
    } catch (error) {
      if (state.site) process.stderr.write(`${await summary(state.site)}\n`);
      throw error;
    }
  };
  let ready = false;
  const afterSetUp = (body: (scenario: Scenario) => Promise<unknown>) => () => (ready ? explained(body)() : undefined);

  beforeAll(
    explained(async () => {
      const site = (state.site = await Site.create(`${name}-${randomBytes(3).toString('hex')}`, installation));
      await Promise.all([site.installChart(values), site.applyFront('model'), site.applyFront('mail')]);
      await site.applyHarness({
        'spec.replicas': 1,
        ...(typeof harness === 'function' ? await harness(site) : harness),
      });
      await site.waitUntilReady();
      [state.model, state.mail] = await Promise.all([site.control('model'), site.control('mail')]);
      ready = true;
    }),
    2 * timeoutMs,
  );
  afterAll(() => state.site?.close({ keep: Boolean(process.env.KEEP) }), timeoutMs);

  return {
    beforeAll: (body: (scenario: Scenario) => Promise<unknown>) => beforeAll(afterSetUp(body), timeoutMs),
    test: (title: string, body: (scenario: Scenario) => Promise<unknown>, ms = timeoutMs) =>
      test(title, explained(body), ms),
  };
}
