import { objectsIn, parseObject } from '../../egress/proxy/json.ts';
import type { Move, Turn } from './conversation.ts';
import type { Mail } from './mailbox.ts';

const list = 'mcp__mail__list';
const read = 'mcp__mail__read';

const groups = [
  { title: 'Urgent', words: /\b(urgent|asap|outage|overdue|deadline|today)\b/i },
  { title: 'Can wait', words: /\b(unsubscribe|newsletter|digest|receipt|no-?reply)\b/i },
  { title: 'Needs a reply', words: /\?/ },
  { title: 'For your information', words: /^/ },
];

/** Loads the skill, lists and reads the mail, and writes a report. Keywords stand in for judgement. */
export function triageInbox(turn: Turn): Move | undefined {
  if (!turn.tools.includes(list) || !/triage/i.test(turn.prompt + turn.system)) return undefined;
  const resultsOf = (name: string) => turn.results.flatMap(({ tool, text }) => (tool === name ? text : []));

  const skill = ['triage', 'inbox-triage'].find((name) => turn.skills.includes(name));
  if (skill && resultsOf('skill').length === 0) return { calls: [{ tool: 'skill', args: { name: skill } }] };

  const [listing] = resultsOf(list);
  if (listing === undefined) return { calls: [{ tool: list }] };
  const listed = parseObject(listing);
  if (!listed) return { say: `I could not list the mail. ${listing}` };

  const all = objectsIn(listed.mails).map(({ id }) => String(id));
  const changed = all.filter((id) => turn.prompt.includes(`"${id}"`));
  const ids = changed.length > 0 ? changed : all;
  if (resultsOf(read).length < ids.length) return { calls: ids.map((id) => ({ tool: read, args: { id } })) };

  const mails = resultsOf(read).flatMap((text) => (parseObject(text) as Mail | undefined) ?? []);
  const path = `runs/${turn.runId}.md`;
  const [written] = resultsOf('write');
  if (written === undefined) return { calls: [{ tool: 'write', args: { file_path: path, content: report(mails) } }] };
  if (written.startsWith('Error')) return { say: `I could not write the report. ${written}` };
  return { say: `I triaged ${count(mails)}. The report is in ${path}.\n\n${sections(mails)}` };
}

function report(mails: Mail[]): string {
  return `# Inbox triage\n\n${count(mails)}, sorted by the scripted demo model, which matches keywords.\n\n${sections(mails)}`;
}

function sections(mails: Mail[]): string {
  const grouped = Map.groupBy(mails, (mail) =>
    groups.find(({ words }) => words.test(`${mail.from} ${mail.subject} ${mail.body}`)),
  );
  const entry = ({ subject, from, body }: Mail) => `- **${subject}** (${from}): ${excerpt(body)}\n`;
  return groups
    .flatMap((group) => (grouped.has(group) ? `## ${group.title}\n\n${grouped.get(group)?.map(entry).join('')}` : []))
    .join('\n');
}

function excerpt(body: string): string {
  const text = body.replace(/\s+/g, ' ').trim();
  return text.length > 200 ? `${text.slice(0, 200)}…` : text;
}

function count(mails: Mail[]): string {
  return mails.length === 1 ? '1 mail' : `${mails.length} mails`;
}
