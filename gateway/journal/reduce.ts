import { utcDay } from '../../crds/decide.ts';
import type { RunReason } from '../api/state.ts';
import type { AgentEvent, JournalEvent } from './events.ts';
import { emptyAgentJournal, JOURNAL_VERSION, type AgentJournal, type DayCounts, type JournalState } from './state.ts';

const KEPT_RUNS = 50;
const MAX_REOFFERS = 3;
/** The changes did not cause these endings, so they keep their retries. */
const BLAMELESS = new Set<RunReason>([
  'PaymentRequired',
  'TokenCapReached',
  'ConsentEnded',
  'DefinitionRemoved',
  'RecordUnwritable',
]);

export function reduce(state: JournalState, event: JournalEvent): void {
  // Its events may have shapes that this release cannot read. Whoever opened it refuses it.
  if (state.version > JOURNAL_VERSION) return;
  switch (event.type) {
    case 'consentFloor':
      state.consentFloor = Math.max(state.consentFloor, event.floor);
      return;
    case 'declined':
      state.declined[event.agent] = event.digest;
      return;
    case 'skill':
      state.skills = state.skills.filter(({ name }) => name !== event.name);
      if (event.files) state.skills.push({ name: event.name, files: event.files });
      state.skillsRevision++;
      return;
    case 'askRaised':
      state.asks.push(event.ask);
      state.asksRaised++;
      return;
    case 'askClosed':
      state.asks = state.asks.filter(({ id }) => id !== event.id);
      return;
    case 'accessDenied':
      state.accessDenied = state.accessDenied.filter((tool) => tool !== event.tool);
      if (event.denied) state.accessDenied.push(event.tool);
      return;
    case 'paymentRequired':
      state.paymentRequired = event.required;
      return;
    case 'tokens': {
      countsOn(state, event.at).tokens += event.tokens;
      const agent = event.agent === undefined ? undefined : state.agents[event.agent];
      if (!agent) return;
      countsOn(agent, event.at).tokens += event.tokens;
      agent.runTokens += event.tokens;
      return;
    }
    default: {
      if (event.type === 'accepted') state.agents[event.agent] ??= emptyAgentJournal(event.revision.definition.name);
      const agent = state.agents[event.agent];
      if (agent) reduceAgent(agent, event);
    }
  }
}

function reduceAgent(agent: AgentJournal, event: AgentEvent): void {
  switch (event.type) {
    case 'accepted':
      agent.revision = event.revision;
      agent.signedAt = Math.max(agent.signedAt, event.revision.signedAt);
      agent.withdrawn = false;
      if (agent.trigger === event.trigger) return;
      agent.skippedSlots += event.unrun;
      startSchedule(agent, event.trigger, event.at);
      return;
    case 'withdrawn':
      agent.withdrawn = true;
      agent.revision &&= {
        ...agent.revision,
        definition: { ...agent.revision.definition, instructions: '', prompt: '', skills: {} },
      };
      return;
    case 'removed':
      agent.revision = undefined;
      agent.removedAt = Math.max(event.at, agent.signedAt);
      Object.assign(agent, { paused: false, requested: false, passes: [] });
      startSchedule(agent, '', event.at);
      return;
    case 'paused':
      agent.paused = event.paused;
      return;
    case 'requested':
      agent.requested = event.wanted;
      agent.requestToken = event.token ?? agent.requestToken;
      if (!event.wanted && event.token === undefined) agent.passes = [];
      return;
    case 'passGranted':
      agent.passes.push(event.pass);
      return;
    case 'passUsed':
      if (agent.run) agent.run.passes = agent.run.passes.filter(({ id }) => id !== event.pass);
      return;
    case 'changesArrived':
      agent.cursor = event.cursor;
      for (const value of event.changes) {
        agent.waiting.push({ value, bytes: Buffer.byteLength(JSON.stringify(value)), at: event.at, failures: 0 });
      }
      return;
    case 'changesRetried':
      for (const change of agent.setAside.splice(0)) agent.waiting.push({ ...change, at: event.at, failures: 0 });
      return;
    case 'admitted':
      return admit(agent, event);
    case 'started':
      if (!agent.run) return;
      Object.assign(agent.run, { startedAt: event.at, changes: event.changes });
      agent.lastStartedAt = event.at;
      countsOn(agent, event.at).runs++;
      return;
    case 'ended':
      return end(agent, event);
  }
}

/** A new schedule has no past, and another feed's cursor and changes mean nothing to it. */
function startSchedule(agent: AgentJournal, trigger: string, at: number): void {
  Object.assign(agent, { trigger, since: at, cursor: undefined, waiting: [], setAside: [] });
  if (agent.run) agent.run.changes = 0;
}

function admit(agent: AgentJournal, { run, slot, skipped, at }: Extract<AgentEvent, { type: 'admitted' }>): void {
  agent.run = { id: run, slot, admittedAt: at, changes: 0, passes: [] };
  agent.runTokens = 0;
  if (slot.kind === 'timer') {
    agent.lastDue = slot.due;
    agent.admittedSlots++;
    agent.skippedSlots += skipped;
    return;
  }
  agent.seq++;
  if (slot.kind !== 'request') return;
  agent.run.passes = agent.passes.splice(0);
  // A follow-up run makes the approved calls and nothing else, so a request that waits beside it needs its own run.
  if (agent.run.passes.length === 0) agent.requested = false;
}

function end(agent: AgentJournal, { outcome, reason, at }: Extract<AgentEvent, { type: 'ended' }>): void {
  if (!agent.run) return;
  const { changes, passes, ...run } = agent.run;
  agent.run = undefined;
  agent.runs = [{ ...run, endedAt: at, outcome, reason, tokens: agent.runTokens }, ...agent.runs].slice(0, KEPT_RUNS);
  // A pause or a lowered cap that caught the run in the queue only puts off what was asked for.
  if ((reason === 'Paused' || reason === 'RunCapReached') && run.slot.kind === 'request') {
    agent.requested ||= passes.length === 0;
    agent.passes.push(...passes);
  }

  if (outcome === 'Succeeded') return void agent.waiting.splice(0, changes);
  if (reason && BLAMELESS.has(reason)) return;
  for (const change of agent.waiting.slice(0, changes)) change.failures++;
  agent.setAside.push(...agent.waiting.filter(({ failures }) => failures > MAX_REOFFERS));
  agent.waiting = agent.waiting.filter(({ failures }) => failures <= MAX_REOFFERS);
}

/** Counts move on with the day and never back, so turning the clock back reopens no cap. */
function countsOn(owner: { counts: DayCounts }, at: number): DayCounts {
  if (utcDay(at) > owner.counts.day) owner.counts = { day: utcDay(at), runs: 0, tokens: 0 };
  return owner.counts;
}
