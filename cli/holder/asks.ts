import { definitionDigest, type Definition } from '../../crds/agent.ts';
import { signDefinition } from '../../egress/keys/definition-signature.ts';
import type { Ask } from '../../gateway/api/ask.ts';
import type { Overview } from '../../gateway/api/holder.ts';
import { Refusal, UsageError } from '../failure.ts';
import type { ConfirmOptions, HolderOptions } from '../options.ts';
import { emit, note, table } from '../output.ts';
import { confirm } from '../prompt.ts';
import { formatTime } from '../time-text.ts';
import { visibleLine } from '../visible-text.ts';
import { shortId, titleOf, viewOf, type AskView } from './ask-view.ts';
import { renderFileChanges } from './file-changes.ts';
import { withSession, type Session } from './session.ts';

const MIN_ID_LENGTH = 6;

export async function listAsks(id: string | undefined, options: HolderOptions): Promise<void> {
  await withSession(options, async ({ client }, overview) => {
    if (id !== undefined) {
      const ask = findAsk(overview, id);
      const view = viewOf(ask, await client.call('definitions', {}));
      return emit(options, { ...ask, ...view }, () => renderAsk(view));
    }
    const { asks } = overview;
    const rows = asks.map((ask) => [shortId(ask), formatTime(ask.raisedAt), titleOf(ask)]);
    emit(
      options,
      asks.map((ask) => ({ ...ask, kind: ask.subject.kind, title: titleOf(ask) })),
      asks.length > 0 ? table([['ID', 'RAISED', 'ASK'], ...rows]) : 'Nothing is waiting for you.',
    );
  });
}

export async function answerAsk(id: string, approve: boolean, options: HolderOptions & ConfirmOptions): Promise<void> {
  await withSession(options, async (session, overview) => {
    const ask = findAsk(overview, id);
    if (approve) {
      note(`${renderAsk(viewOf(ask, await session.client.call('definitions', {})))}\n`);
      await confirm(options, 'Do you approve?');
    }
    await sendAnswer(session, ask, approve);
    emit(
      options,
      { id: ask.id, approved: approve },
      `${approve ? 'Approved' : 'Denied'}: ${visibleLine(titleOf(ask))}`,
    );
  });
}

export async function sendAnswer(session: Session, { id, subject }: Ask, approve: boolean): Promise<void> {
  const signs = approve && subject.kind === 'definition';
  const signature = signs ? await signOwnDefinition(session, subject.definition) : undefined;
  await session.client.call('answer', { id, approve, at: Date.now(), signature });
}

/** Over the digest of the text in hand, never one that the pod supplied. */
export function signOwnDefinition({ wallet: { key } }: Session, definition: Definition): Promise<string> {
  return signDefinition({ digest: definitionDigest(definition), holder: key.publicKey, signedAt: Date.now() }, key);
}

function findAsk({ asks }: Overview, id: string): Ask {
  const [ask, another] = asks.filter((each) => each.id.startsWith(id));
  if (another ?? id.length < MIN_ID_LENGTH) throw new UsageError('Give more of the id, as "holdfast asks" lists it.');
  if (!ask)
    throw new Refusal(`No open ask has the id ${id}. It may have been answered or replaced: see "holdfast asks".`);
  return ask;
}

function renderAsk({ title, effect, quote, files }: AskView): string {
  const quoted = quote ? [`${quote.label}:`, ...quote.text.split('\n').map((line) => `  | ${line}`)] : [];
  return [visibleLine(title), '', ...quoted, ...renderFileChanges(files), '', visibleLine(effect)].join('\n');
}
