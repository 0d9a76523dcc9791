import type { PageState } from '../page-state.ts';
import { showAgents } from './agents.ts';
import { showAsks } from './asks.ts';
import { commandButton } from './commands.ts';
import { byId, element, fill, redraw, type Child } from './dom.ts';
import { Ledger } from './ledger.ts';
import { refreshTimes } from './times.ts';
import { showVerification } from './verification.ts';

const VIEWS = ['agents', 'verified', 'ledger'];
const CLOSED = 'This page has lost "holdfast open". Run it again for a new link. Your agents keep running meanwhile.';

function currentView(): string {
  return VIEWS.find((view) => location.hash === `#${view}`) ?? 'agents';
}

function showView(): void {
  for (const view of VIEWS) {
    const current = view === currentView();
    byId(`${view}-view`).hidden = !current;
    document.querySelector(`nav a[href="#${view}"]`)?.setAttribute('aria-current', current ? 'page' : 'false');
  }
}

function showNotices({ failure, pod }: Pick<PageState, 'failure' | 'pod'>): void {
  const notice = (tone: string, text: string, action?: Child) =>
    element('div', { class: `notice ${tone}` }, element('p', {}, text), action);
  const unpaid = pod?.agents.some(({ pausedBy }) => pausedBy.includes('payment'));
  redraw(byId('notices'), [failure, pod?.problem, pod?.storageFull, unpaid], () => [
    failure && notice('bad', failure),
    pod?.problem && notice('bad', pod.problem),
    pod?.storageFull && notice('warn', 'Your folder is full, so runs may fail. Delete some files in chat.'),
    unpaid &&
      notice(
        'warn',
        'The model asked for payment, so all of your agents are paused.',
        commandButton('Resume all', { type: 'liftPaymentPause' }),
      ),
  ]);
}

function show(state: PageState, ledger: Ledger): void {
  const { pod } = state;
  fill(byId('harness'), [state.harness]);
  byId('chat').setAttribute('href', state.chatUrl);
  showNotices(state);
  if (!pod) return;

  const waiting = pod.asks.length;
  document.title = `${waiting > 0 ? `(${waiting}) ` : ''}Holdfast wallet${pod.simulatedWarning ? ' (simulated)' : ''}`;
  fill(byId('ask-count'), [String(waiting), element('span', { class: 'unseen' }, ' waiting for you')]).hidden =
    waiting === 0;
  const banner = byId('simulated');
  banner.hidden = !pod.simulatedWarning;
  redraw(banner, [pod.simulatedWarning], () => [element('strong', {}, 'Simulated'), ` ${pod.simulatedWarning}`]);

  showAsks(pod.asks);
  showAgents(pod);
  showVerification(pod, state.publicKey);
  if (currentView() === 'ledger') void ledger.show(pod.ledgerSeq);
}

function main(): void {
  const ledger = new Ledger();
  let state: PageState | undefined;

  const events = new EventSource('events');
  events.addEventListener('message', ({ data }: MessageEvent<string>) =>
    show((state = JSON.parse(data) as PageState), ledger),
  );
  events.addEventListener('error', () => showNotices({ failure: CLOSED, pod: undefined }));
  addEventListener('hashchange', () => {
    showView();
    byId(`${currentView()}-view`).querySelector('h1')?.focus();
    if (state && events.readyState === EventSource.OPEN) show(state, ledger);
  });
  setInterval(refreshTimes, 15_000);
  showView();
}

main();
