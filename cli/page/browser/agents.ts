import type { Action } from '../../agent-actions.ts';
import type { PodView } from '../page-state.ts';
import { commandButton } from './commands.ts';
import { byId, element, pill, redraw, type Child, type Tone } from './dom.ts';
import { relativeTime } from './times.ts';

type Agent = PodView['agents'][number];

/** States that need no explanation. Any other is shown with its own. */
const ordinary: Record<string, [label: string, tone: Tone]> = {
  Running: ['Running', 'busy'],
  Queued: ['About to run', 'busy'],
  Scheduled: ['Scheduled', 'good'],
  WaitingForChanges: ['Watching', 'good'],
  Manual: ['Ready', 'plain'],
  Paused: ['Paused', 'plain'],
  NeedsHolder: ['Needs your answer', 'warn'],
  Unsigned: ['Needs your approval', 'warn'],
};

const pausers = {
  holder: undefined,
  payment: undefined,
  ledger: 'Your ledger waits to be shipped. Tell the platform team.',
  cluster: 'The cluster has paused this agent.',
  clusterHolder: 'The cluster has paused all of your agents.',
};

const number = (value: number) => value.toLocaleString();
const inWords = (code: string) => code.replace(/(?<=.)[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

function fact(term: string, ...description: Child[]): HTMLElement {
  return element('div', {}, element('dt', {}, term), element('dd', {}, ...description));
}

function usage(term: string, used: number, cap: number | undefined): HTMLElement {
  if (cap === undefined) return fact(term, number(used));
  const meter = element('meter', {
    value: String(used),
    max: String(cap),
    high: String(cap * 0.9),
    'aria-label': term,
  });
  return fact(term, number(used), element('small', {}, ` of ${number(cap)}`), meter);
}

export function showAgents(pod: PodView): void {
  const { agents, simulatedWarning, problem, consentExpiresAt, folderLocked, tokensToday, tokensPerDay } = pod;
  redraw(
    byId('summary'),
    [simulatedWarning, problem, consentExpiresAt, folderLocked, tokensToday, tokensPerDay],
    () => [
      fact(
        'Pod',
        element('a', { href: '#verified', 'data-focus': 'pod' }, simulatedWarning ? 'Simulated' : 'Verified'),
      ),
      problem ? fact('Consent', 'Not in force') : fact('Consent ends', relativeTime(consentExpiresAt)),
      fact('Folder', folderLocked ? 'Locked' : 'Open for work'),
      usage('Tokens today', tokensToday, tokensPerDay),
    ],
  );
  const none = problem
    ? 'Your agents show here while your consent is in force.'
    : 'You have no agents yet. Open chat and say what you would like one to do, such as "triage my inbox every morning".';
  redraw(byId('agent-list'), [agents, none], () =>
    agents.length > 0 ? agents.map(card) : [element('p', { class: 'card empty' }, none)],
  );
}

function card(agent: Agent): HTMLElement {
  const { name, state, trigger, nextRunAt, lastRun, waitingChanges, setAsideChanges } = agent;
  const [label, tone] = ordinary[state] ?? [inWords(state), 'warn'];
  const accepted = agent.runsPerDay !== undefined;
  const remarks = [
    !ordinary[state] && agent.explanation,
    ...agent.pausedBy.map((by) => pausers[by]),
    waitingChanges > 0 && `Changes waiting: ${number(waitingChanges)}.`,
    setAsideChanges > 0 && `Changes set aside after failed runs: ${number(setAsideChanges)}.`,
  ].filter(Boolean);
  const outcome =
    lastRun &&
    element('span', { class: lastRun.outcome === 'Succeeded' ? 'succeeded' : 'failed' }, inWords(lastRun.outcome));
  const origin = agent.private ? 'Private' : 'From the cluster';

  return element(
    'article',
    { class: 'card agent', 'aria-label': name },
    element('header', {}, element('h3', {}, name), pill(label, tone)),
    element('p', { class: 'muted' }, accepted ? `${origin} · ${trigger}` : origin),
    accepted &&
      element(
        'dl',
        {},
        fact(
          'Next run',
          nextRunAt === undefined
            ? state === 'WaitingForChanges'
              ? 'on a change'
              : 'none planned'
            : relativeTime(nextRunAt),
        ),
        lastRun
          ? fact(
              'Last run',
              outcome,
              ' ',
              relativeTime(lastRun.endedAt),
              lastRun.reason && ` (${inWords(lastRun.reason)})`,
            )
          : fact('Last run', 'never'),
        usage('Runs today', agent.runsToday, agent.runsPerDay),
        usage('Tokens today', agent.tokensToday, agent.tokensPerDay),
      ),
    remarks.length > 0 && element('p', { class: 'remark' }, remarks.join(' ')),
    accepted && element('div', { class: 'actions' }, ...buttons(agent)),
  );
}

function buttons({ name, activeRun, pausedBy, setAsideChanges }: Agent): Child[] {
  const button = (label: string, action: Action, place: string) =>
    commandButton(
      label,
      { type: 'agent', name, action },
      { 'aria-label': `${label}: ${name}`, 'data-focus': `${place} ${name}` },
    );
  return [
    activeRun ? button('Cancel run', 'cancel', 'run') : button('Run now', 'run', 'run'),
    pausedBy.includes('holder') ? button('Resume', 'resume', 'pause') : button('Pause', 'pause', 'pause'),
    setAsideChanges > 0 && button('Retry changes', 'retry', 'retry'),
  ];
}
