import type { Facts } from '../../wallet/enrolment.ts';
import type { PeerView, PodView } from '../page-state.ts';
import { byId, element, pill, redraw, type Child } from './dom.ts';
import { exactTime } from './times.ts';

export function showVerification(pod: PodView, publicKey: string): void {
  const { identity, signature, runtime, terms, plugins, peers, consentExpiresAt } = pod;
  const { Platform = [], ...rest } = runtime;
  const signed = signature ? `Serial ${signature.serial}, by ${signature.publisher}` : 'By nobody';
  redraw(byId('verification'), [identity, signature, runtime, terms, plugins, peers, consentExpiresAt], () => [
    section(
      'The pod',
      ...rows({ Platform, Identity: [identity], Signed: [signed] }),
      row('Plugins', pluginTree(plugins)),
    ),
    section('Its model and tools', ...peers.map(peerRow)),
    section('Its configuration', ...rows(rest)),
    section('What you agreed to', ...rows({ ...terms, Until: [exactTime(consentExpiresAt)], 'Your key': [publicKey] })),
  ]);
}

function section(title: string, ...children: Child[]): HTMLElement {
  return element('section', {}, element('h2', {}, title), element('dl', { class: 'card facts' }, ...children));
}

function row(term: string, ...description: Child[]): HTMLElement {
  return element('div', {}, element('dt', {}, term), element('dd', {}, ...description));
}

function rows(facts: Facts): HTMLElement[] {
  return Object.entries(facts).map(([term, lines]) => row(term, ...lines.map(line)));
}

/** Keys and digests stand out, since they are what people compare. */
function line(text: string): HTMLElement {
  const parts = text.split(/(ed25519:[\w-]{43}|[0-9a-f]{64,})/);
  return element('p', {}, ...parts.map((part, index) => (index % 2 === 1 ? element('code', {}, part) : part)));
}

function peerRow({ role, name, verified, reachable, verdict, identity, upstream, leavesVm }: PeerView): HTMLElement {
  const untried = verdict === 'NotAttempted';
  const standing = verified
    ? pill('Verified', 'good')
    : untried
      ? pill('Not reached yet', 'plain')
      : pill(`Not used: ${verdict}`, 'bad');
  return row(
    `${role === 'model' ? 'Model' : 'Tool'} ${name}`,
    element(
      'p',
      { class: 'actions' },
      standing,
      verified && !reachable && pill('Down', 'warn'),
      leavesVm && pill('Leaves its VM', 'warn'),
    ),
    line(upstream),
    identity && line(identity),
  );
}

function pluginTree({ digest, summary, routine, chat }: PodView['plugins']): HTMLElement {
  const list = (title: string, names: string[]) => [
    element('p', { class: 'muted' }, title),
    element('ul', { class: 'plugins' }, ...names.map((name) => element('li', {}, name))),
  ];
  return element(
    'details',
    {},
    element('summary', { 'data-focus': 'plugins' }, summary),
    ...list('In runs', routine),
    ...list('In chat', chat),
    line(digest),
  );
}
