import { randomBytes } from 'node:crypto';
import { definitionDigest, definitionSchema, type Definition } from '../../crds/agent.ts';
import { dueSlots } from '../../crds/decide.ts';
import { digestOf } from '../../crds/digest.ts';
import { DAY } from '../../crds/duration.ts';
import { parseInput } from '../../crds/parse-input.ts';
import { scheduleOf } from '../../crds/schedule.ts';
import { checkSkill, MAX_SKILLS, skillFilesSchema, skillNameSchema, type Files } from '../../crds/skill.ts';
import { verifyDefinition } from '../../egress/keys/definition-signature.ts';
import type { AskSubject } from '../api/ask.ts';
import { agentIdOf, offerOf } from '../api/ids.ts';
import type { LedgerEvent } from '../api/ledger.ts';
import { GatewayRefusal } from '../api/rpc.ts';
import type { DefinitionRefusal } from '../api/state.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { Journal } from '../journal/journal.ts';
import type { Revision } from '../journal/state.ts';
import type { Asks } from './asks.ts';
import type { Terms } from './terms.ts';

const MAX_AGENTS = 1000;
/** Of all definitions in force. They are held in memory, and the record has a bound of its own. */
const MAX_DEFINITIONS_BYTES = 32 * 2 ** 20;
const MAX_SKILL_BYTES = 2 ** 20;

/** What to commit, once the caller has added its own part. */
export interface Amendment {
  events: JournalEvent[];
  ledger: LedgerEvent[];
}

export interface Verdict {
  offer: string | undefined;
  refusal?: DefinitionRefusal;
}

/** Decides which definitions and skills are in force. */
export class Definitions {
  /** On the cluster's latest offers. In memory only: the operator offers again whatever has no verdict. */
  readonly verdicts = new Map<string, Verdict>();
  readonly #journal: Journal;
  readonly #terms: Terms;
  readonly #asks: Asks;
  readonly #sizes = new WeakMap<Definition, number>();

  constructor(journal: Journal, terms: Terms, asks: Asks) {
    this.#journal = journal;
    this.#terms = terms;
    this.#asks = asks;
  }

  /** Resolves with the key under which the verdict stands. */
  async offer(offered: { name: string }, signature: string): Promise<string> {
    const key = agentIdOf(offered.name);
    const definition = definitionSchema.safeParse(offered).data;
    const digest = definition ? definitionDigest(definition) : digestOf(offered);
    const outcome = definition ? await this.#judge(definition, digest, signature) : 'InvalidDefinition';
    const refusal = typeof outcome === 'string' ? outcome : undefined;
    if (refusal !== 'Unsigned') this.#asks.withdraw(isClusterAskAbout(offered.name));
    this.verdicts.set(key, { offer: offerOf(digest, signature), refusal });

    const agent = this.#journal.state.agents[key];
    if (typeof outcome !== 'string' && outcome !== agent?.revision) {
      const { events, ledger } = this.#acceptance(outcome);
      this.#journal.note(events, ledger);
    } else if (refusal && refusal !== 'Unsigned' && definition) {
      this.#journal.note([], [{ kind: 'definition', action: 'refused', agent: offered.name, digest, reason: refusal }]);
    }
    return key;
  }

  withdraw(key: string): void {
    this.verdicts.delete(key);
    this.#asks.withdraw(
      (ask) => ask.kind === 'definition' && ask.origin === 'cluster' && agentIdOf(ask.definition.name) === key,
    );
    const agent = this.#journal.state.agents[key];
    if (!agent?.revision || agent.revision.privateId || agent.withdrawn) return;
    const entry = { kind: 'definition', action: 'removed', agent: agent.name, reason: 'AgentDeleted' } as const;
    this.#journal.note([{ type: 'withdrawn', agent: key }], [entry]);
  }

  /** What the holder signs over their own connection is their latest word, so no stored time outranks it. */
  async signedByHolder(
    subject: Omit<Extract<AskSubject, { kind: 'definition' }>, 'kind' | 'digest'>,
    signature = '',
  ): Promise<Amendment> {
    const { definition, origin, paused } = subject;
    const digest = definitionDigest(definition);
    const signed = await verifyDefinition(signature).catch(() => undefined);
    if (signed?.signer !== this.#terms.holder || signed.claims.digest !== digest) {
      throw new GatewayRefusal('BadSignature', 'The signature is not yours over this definition.');
    }
    const key = agentIdOf(definition.name);
    const known = this.#journal.state.agents[key]?.revision?.privateId;
    if (origin === 'private') this.checkPrivate(definition);
    else if (known) {
      throw new GatewayRefusal(
        'NameTaken',
        'You have a private agent of this name. Remove it first, or deny this one.',
      );
    } else this.#requireRoom(definition);
    const privateId = origin === 'private' ? (known ?? randomBytes(10).toString('hex')) : undefined;
    const amendment = this.#acceptance({
      definition,
      digest,
      signer: signed.signer,
      signedAt: signed.claims.signedAt,
      privateId,
    });
    if (origin === 'private') amendment.events.push({ type: 'paused', agent: key, paused });
    return amendment;
  }

  /** Throws, in words that a person or a model can act on, unless the holder could store it as a private agent. */
  checkPrivate(definition: Definition): void {
    const current = this.#terms.inForce(this.#journal.state.agents[agentIdOf(definition.name)]);
    if (current && !current.privateId) {
      throw new GatewayRefusal(
        'NameTaken',
        'An Agent in the cluster has this name. Change it there, or choose another name.',
      );
    }
    this.#requireRoom(definition);
    if (!this.#hasTools(definition)) {
      const tools = this.#terms.servers().join(', ') || 'none';
      throw new GatewayRefusal(
        'UnknownTool',
        `"tools" and a feed may name only this harness's tools (${tools}), and a feed's tool must be among "tools".`,
      );
    }
  }

  removal(name: string, at: number): Amendment {
    const key = agentIdOf(name);
    if (!this.#journal.state.agents[key]?.revision) throw unknownAgent(name);
    return {
      events: [{ type: 'removed', agent: key, at }],
      ledger: [{ kind: 'definition', action: 'removed', agent: name }],
    };
  }

  /** Null removes the skill. Throws for one that dsh would not load. */
  skill(name: string, files: Files | null): Amendment {
    const { skills } = this.#journal.state;
    const known = skills.some((skill) => skill.name === name);
    if (!files && !known) throw new GatewayRefusal('UnknownSkill', `There is no skill named ${JSON.stringify(name)}.`);
    if (files) {
      checkSkill(
        parseInput(skillNameSchema, name, () => ({ field: 'name' })),
        parseInput(skillFilesSchema, files),
      );
      if (!known && skills.length >= MAX_SKILLS)
        throw new GatewayRefusal('TooManySkills', `A holder may have ${MAX_SKILLS} skills. Remove one first.`);
      if (JSON.stringify(files).length > MAX_SKILL_BYTES)
        throw new GatewayRefusal('TooLarge', 'A skill may hold 1 MiB. Shorten it.');
    }
    const action = files ? 'accepted' : 'removed';
    return {
      events: [{ type: 'skill', name, files }],
      ledger: [
        {
          kind: 'definition',
          action,
          skill: name,
          digest: files ? digestOf(files) : undefined,
          signer: this.#terms.holder,
        },
      ],
    };
  }

  /** The revision to put in force, which may be the stored one, or why there is none. */
  async #judge(definition: Definition, digest: string, signature: string): Promise<Revision | DefinitionRefusal> {
    const signed = signature ? await verifyDefinition(signature).catch(() => undefined) : undefined;
    const key = agentIdOf(definition.name);
    const { agents, declined } = this.#journal.state;
    const agent = agents[key];
    const stored = agent?.revision;
    const unchanged = stored && !stored.privateId && stored.digest === digest && this.#terms.trusts(stored.signer);

    const again = (kept: Revision) => (agent?.withdrawn ? this.#ifRoom({ ...kept, definition }) : kept);

    if (!this.#hasTools(definition)) return 'UnknownTool';
    if (!signature) {
      if (unchanged) return again(stored);
      if (declined[key] === digest) return 'Declined';
      const subject = { kind: 'definition', origin: 'cluster', definition, digest, paused: false } as const;
      return this.#asks.raise(subject, isClusterAskAbout(definition.name)) ? 'Unsigned' : 'TooManyAgents';
    }

    if (signed?.claims.digest !== digest) return 'BadSignature';
    const { signer, claims } = signed;
    // One dated far ahead would outrank every later signature.
    if ((claims.holder ?? this.#terms.holder) !== this.#terms.holder || claims.signedAt > Date.now() + DAY)
      return 'BadSignature';
    if (!this.#terms.trusts(signer)) return 'UntrustedSigner';
    // Only after the signature, or the cluster could probe for a private agent's name.
    if (stored?.privateId) return 'NameTaken';
    if (unchanged && claims.signedAt <= stored.signedAt) return again(stored);
    if (claims.signedAt <= (agent?.removedAt ?? -1)) return 'RemovedByHolder';
    if (agent && claims.signedAt <= agent.signedAt && stored?.digest !== digest) return 'Superseded';
    return this.#ifRoom({ definition, digest, signer, signedAt: claims.signedAt });
  }

  #hasTools(definition: Definition): boolean {
    const servers = this.#terms.servers(definition);
    const feedServer = definition.trigger?.feed?.split('.', 1) ?? [];
    return [...(definition.tools ?? []), ...feedServer].every((name) => servers.includes(name));
  }

  #hasRoom(definition: Definition): boolean {
    const others = Object.values(this.#journal.state.agents)
      .filter(({ name }) => name !== definition.name)
      .flatMap((agent) => this.#terms.inForce(agent)?.definition ?? []);
    const bytes = [definition, ...others].reduce((sum, each) => sum + this.#sizeOf(each), 0);
    return others.length < MAX_AGENTS && bytes <= MAX_DEFINITIONS_BYTES;
  }

  #ifRoom(revision: Revision): Revision | 'TooManyAgents' {
    return this.#hasRoom(revision.definition) ? revision : 'TooManyAgents';
  }

  #requireRoom(definition: Definition): void {
    if (this.#hasRoom(definition)) return;
    throw new GatewayRefusal(
      'TooManyAgents',
      `A holder may have ${MAX_AGENTS} agents, of ${MAX_DEFINITIONS_BYTES / 2 ** 20} MiB in all. Remove one first.`,
    );
  }

  #sizeOf(definition: Definition): number {
    const bytes = this.#sizes.get(definition) ?? Buffer.byteLength(JSON.stringify(definition));
    this.#sizes.set(definition, bytes);
    return bytes;
  }

  #acceptance(revision: Revision): Amendment {
    const { definition, digest, signer } = revision;
    const trigger = JSON.stringify(scheduleOf(definition, 0, 0).trigger);
    const key = agentIdOf(definition.name);
    const old = this.#journal.state.agents[key];
    const at = Date.now();
    const unrun = old?.revision
      ? dueSlots(scheduleOf(old.revision.definition, old.since, 0), old.lastDue, at).count
      : 0;
    return {
      events: [{ type: 'accepted', agent: key, revision, trigger, unrun, at }],
      ledger: [{ kind: 'definition', action: 'accepted', agent: definition.name, digest, signer }],
    };
  }
}

export function unknownAgent(name: string): GatewayRefusal {
  return new GatewayRefusal('UnknownAgent', `You have no agent named ${JSON.stringify(name)}.`);
}

function isClusterAskAbout(name: string) {
  return (ask: AskSubject) => ask.kind === 'definition' && ask.origin === 'cluster' && ask.definition.name === name;
}
