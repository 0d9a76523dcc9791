import type { Registry } from 'prom-client';
import type { AgentStatus, HolderStatus } from '../../crds/status.ts';
import type { UserView } from '../cache/user-object.ts';
import { statusOf } from '../kit/status-writer.ts';
import type { World } from '../world.ts';
import { scrapedIn, type Sample } from './fleet-metrics.ts';

/** One series for each Holder or Agent, and so off unless asked for. They repeat what status says. */
export function objectMetrics(registry: Registry, currentWorld: () => World | undefined): void {
  const scraped = scrapedIn(registry, currentWorld);
  const gaugesOf =
    <S>(label: string, objects: (world: World) => MapIterator<UserView>) =>
    (name: string, help: string, read: (status: Partial<S>) => number | undefined) =>
      scraped(name, help, ['namespace', label], (world) =>
        objects(world).flatMap((object): Sample[] => {
          const value = read(statusOf<S>(object));
          return value === undefined ? [] : [[{ namespace: object.namespace, [label]: object.name }, value]];
        }),
      );
  const perAgent = gaugesOf<AgentStatus>('agent', ({ caches }) => caches.agents.all());
  const perHolder = gaugesOf<HolderStatus>('holder', ({ caches }) => caches.holders.all());
  const seconds = (time?: string) => (time ? Date.parse(time) / 1000 : undefined);

  perAgent(
    'holdfast_agent_run_cap_use_ratio',
    "The share of today's runs that is spent.",
    ({ runsToday = 0, schedule }) => schedule && (schedule.runsPerDay === 0 ? 1 : runsToday / schedule.runsPerDay),
  );
  perAgent('holdfast_agent_tokens_today', 'Tokens in this UTC day.', ({ tokensToday }) => tokensToday);
  perAgent('holdfast_agent_next_run_timestamp_seconds', 'When the next run is due.', ({ nextRunTime }) =>
    seconds(nextRunTime),
  );
  perHolder('holdfast_holder_tokens_today', 'Tokens in this UTC day.', ({ tokensToday }) => tokensToday);
  perHolder('holdfast_holder_consent_expiry_timestamp_seconds', 'When the consent expires.', ({ consentExpiresAt }) =>
    seconds(consentExpiresAt),
  );
}
