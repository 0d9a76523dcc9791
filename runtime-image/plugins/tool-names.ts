import { createHash } from 'node:crypto';

const prefix = 'mcp__';
const maxLength = 64;

export function isPeerTool(name: string): boolean {
  return name.startsWith(prefix);
}

/** `mail.send` as a function name that chat-completions servers accept. A name that had to change gains a digest. */
export function nameForModel(peerTool: string): string {
  const name = prefix + peerTool.replace('.', '__');
  const safe = name.replace(/[^A-Za-z0-9_-]/g, '_');
  if (safe === name && name.length <= maxLength) return name;
  const digest = createHash('sha256').update(peerTool).digest('hex').slice(0, 12);
  return `${safe.slice(0, maxLength - digest.length - 1)}_${digest}`;
}
