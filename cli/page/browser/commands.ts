import type { PageCommand } from '../wallet-site.ts';
import { byId, element, fill } from './dom.ts';

const TOAST_MS = 6000;

export async function call<Answer>(route: string, body?: PageCommand): Promise<Answer> {
  // Under the page's own referrer policy, some browsers would send an Origin of "null".
  const request = body && ({ method: 'POST', body: JSON.stringify(body), referrerPolicy: 'same-origin' } as const);
  const response = await fetch(route, request);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Answer;
}

export function commandButton(
  label: string,
  command: PageCommand,
  attributes: Record<string, string> = {},
): HTMLElement {
  const button = element('button', { type: 'button', class: 'button', ...attributes }, label);
  let busy = false;
  button.addEventListener('click', () => {
    // Not `disabled`, which would drop the keyboard's focus.
    if (busy || button.ariaDisabled === 'true') return;
    busy = true;
    void call<{ message: string }>('command', command)
      .then(
        ({ message }) => toast(message, 'done'),
        (error: Error) => toast(error.message, 'failed'),
      )
      .finally(() => (busy = false));
  });
  return button;
}

function toast(message: string, outcome: 'done' | 'failed'): void {
  const line = element('span', { class: outcome }, message);
  fill(byId('toast'), [line]);
  setTimeout(() => line.remove(), outcome === 'done' ? TOAST_MS : 3 * TOAST_MS);
}
