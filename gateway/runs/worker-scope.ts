import { utcDay } from '../../crds/decide.ts';
import { alwaysDenied, judge, type Judgement, type Tier } from '../../crds/policy.ts';
import type { Permission, Scope } from '../../egress/proxy/scope.ts';
import { redactor } from '../../egress/proxy/secrets.ts';
import type { OfferedTools } from '../../egress/proxy/worker-requests.ts';
import type { LedgerEvent } from '../api/ledger.ts';
import type { RunReason } from '../api/state.ts';
import { builtInTools, type ToolList, type WorkerKind } from '../api/worker.ts';
import { askIdOf } from '../holders/asks.ts';
import type { HolderParts } from '../holders/parts.ts';
import type { AgentInForce } from '../holders/roster.ts';
import type { JournalEvent } from '../journal/events.ts';
import { count } from '../pod/counters.ts';

const MAX_ASKED_ARGUMENT_BYTES = 256 * 1024;
const LEDGER_FULL = 'No call can be recorded until the ledger has been shipped. The platform team must mend its sink.';

export interface ScopedRun extends AgentInForce {
  id: string;
  fail(reason: RunReason): void;
}

export function redactorOf(tiers: readonly Tier[]): (text: string) => string {
  return redactor(tiers.flatMap(({ policy }) => policy.redact));
}

/** What a worker's socket stands for: one holder, and either one run or chat. Nothing in it comes from the worker. */
export class WorkerScope implements Scope {
  readonly holder: string;
  readonly servers: readonly string[];
  readonly signal: AbortSignal;
  readonly kind: WorkerKind;
  readonly #parts: HolderParts;
  readonly #run: ScopedRun | undefined;
  #redactor: { consent: unknown; redact: (text: string) => string } | undefined;

  constructor(parts: HolderParts, signal: AbortSignal, run?: ScopedRun) {
    this.holder = parts.terms.holder;
    this.servers = parts.terms.servers(run?.revision.definition);
    this.signal = signal;
    this.kind = run ? 'routine' : 'chat';
    this.#parts = parts;
    this.#run = run;
  }

  /** Read for each call, so that a new consent binds work that is under way. */
  get #tiers(): Tier[] {
    return this.#parts.terms.tiers(this.#run?.revision.definition);
  }

  hidden(tool: string): boolean {
    return alwaysDenied(this.#tiers, tool, this.#run !== undefined);
  }

  toolList({ tools }: OfferedTools): ToolList {
    return { tools, hidden: builtInTools[this.kind].filter((tool) => this.hidden(tool)) };
  }

  async decide(tool: string, args: Record<string, unknown>, signal: AbortSignal): Promise<Permission> {
    const { journal, pod } = this.#parts;
    const run = this.#run;
    if (journal.record.ledger.full) return { allow: false, reason: LEDGER_FULL };
    const judgement = judge(this.#tiers, { tool, args, unattended: run !== undefined });
    count(pod.counters.verdicts, judgement.verdict);
    const held = judgement.verdict === 'ask' ? this.#hold(tool, args, judgement, signal) : undefined;
    // No await in a run: between finding a pass and using it, a second call could find it too.
    const { id: ask, approved = false, events = [] } = (held instanceof Promise ? await held : held) ?? {};
    const allowed = judgement.verdict === 'allow' || approved;

    const agent = run?.agent.name;
    const entry: LedgerEvent = {
      kind: 'decision',
      agent,
      run: run?.id,
      tool,
      args,
      unattended: !!run,
      allowed,
      ask,
      ...judgement,
    };
    const leavesPod = tool.includes('.');
    if (allowed && (leavesPod || approved)) await journal.commit(events, [entry]);
    else journal.note(events, [entry]);
    return allowed ? { allow: true } : { allow: false, reason: refusalText(judgement, run !== undefined, ask) };
  }

  #hold(tool: string, args: unknown, { rule, authority }: Judgement, signal: AbortSignal): Held | Promise<Held> {
    if (JSON.stringify(args).length > MAX_ASKED_ARGUMENT_BYTES) return {};
    const run = this.#run;
    const subject = { kind: 'call', agent: run?.agent.name, tool, args, rule, authority } as const;
    if (!run) return this.#parts.asks.raiseAndWait(subject, signal);
    const id = askIdOf(subject);
    if (!run.agent.run?.passes.some((pass) => pass.id === id)) return { id: this.#parts.asks.raise(subject) };
    return { id, approved: true, events: [{ type: 'passUsed', agent: run.key, pass: id }] };
  }

  mayCallModel(): boolean {
    if (!this.#parts.roster.tokensSpent(utcDay(Date.now()), this.#run)) return true;
    this.#run?.fail('TokenCapReached');
    return false;
  }

  meter(tokens: number): void {
    this.#parts.pod.counters.tokens += tokens;
    this.#parts.journal.note([{ type: 'tokens', agent: this.#run?.key, tokens, at: Date.now() }]);
  }

  /** In chat the holder reads the error themselves, and their agents go on. */
  onPaymentRequired(): void {
    this.#run?.fail('PaymentRequired');
  }

  onNeedsHolder(server: string, message: string): void {
    const { asks, journal } = this.#parts;
    // The holder is present and is trying the tool again, which takes back an earlier no.
    if (!this.#run && journal.state.accessDenied.includes(server))
      journal.note([{ type: 'accessDenied', tool: server, denied: false }]);
    asks.raiseAccess(server, message);
  }

  redact(text: string): string {
    const { consent } = this.#parts.terms;
    if (this.#redactor?.consent !== consent) this.#redactor = { consent, redact: redactorOf(this.#tiers) };
    return this.#redactor.redact(text);
  }
}

interface Held {
  id?: string | undefined;
  approved?: boolean;
  events?: JournalEvent[];
}

function refusalText({ verdict, rule, authority }: Judgement, unattended: boolean, ask: string | undefined): string {
  const source = rule === null ? `the default of the ${authority}'s policy` : `the ${authority}'s rule "${rule}"`;
  if (verdict === 'deny') return `Denied by ${source}. Do not try it another way.`;
  if (ask === undefined)
    return `Held by ${source}, and the holder cannot be asked: the call is too large, or too many asks are open.`;
  if (!unattended) return `Held by ${source}, and the holder did not approve it.`;
  return `Held by ${source}. The holder has been asked; if they approve, a follow-up run makes this call. Carry on without it.`;
}
