import type { AskView } from '../../holder/ask-view.ts';
import type { FileChange } from '../../holder/file-changes.ts';
import { commandButton } from './commands.ts';
import { byId, element, pill, syncList, type Tone } from './dom.ts';
import { relativeTime } from './times.ts';

/** An ask that slides under the pointer must not take a click that was meant for another. */
const SETTLE_MS = 700;

const changeTones: Record<FileChange['change'], Tone> = {
  new: 'good',
  changed: 'warn',
  removed: 'bad',
  unchanged: 'plain',
};
const lineTags = { '+': 'ins', '-': 'del', ' ': 'span' } as const;

export function showAsks(asks: AskView[]): void {
  const list = byId('asks');
  const hadFocus = list.contains(document.activeElement);
  byId('asks-section').hidden = asks.length === 0;
  if (!syncList(list, asks, (ask) => JSON.stringify(ask), card)) return;

  const round = String(performance.now());
  const arm = (armed: boolean) => {
    for (const button of list.querySelectorAll('button')) button.ariaDisabled = String(!armed);
  };
  list.dataset.round = round;
  arm(false);
  setTimeout(() => list.dataset.round === round && arm(true), SETTLE_MS);
  // To a heading, so that a second Enter approves nothing.
  if (hadFocus && !list.contains(document.activeElement))
    (list.querySelector('h3') ?? document.querySelector('h1'))?.focus();
}

function card({ id, title, raisedAt, effect, quote, files }: AskView): HTMLElement {
  const titleId = `ask-${id}`;
  const answer = (label: string, approve: boolean, look: string) =>
    commandButton(label, { type: 'answer', id, approve }, { class: look, 'aria-describedby': titleId });
  return element(
    'article',
    { class: 'card ask', 'aria-labelledby': titleId },
    element('header', {}, element('h3', { id: titleId, tabindex: '-1' }, title), relativeTime(raisedAt)),
    quote &&
      element('figure', { class: 'file' }, element('figcaption', {}, quote.label), element('pre', {}, quote.text)),
    ...files.map(file),
    element(
      'footer',
      {},
      element('p', {}, effect),
      element('div', { class: 'actions' }, answer('Deny', false, 'button'), answer('Approve', true, 'button primary')),
    ),
  );
}

function file({ path, change, lines }: FileChange): HTMLElement {
  const text = element('pre', { class: `lines ${change}` });
  for (const { sign, text: line } of lines) text.append(element(lineTags[sign], {}, line));
  return element(
    'details',
    { class: 'file', ...(change !== 'unchanged' && { open: '' }) },
    element('summary', {}, element('code', {}, path), pill(change, changeTones[change])),
    text,
  );
}
