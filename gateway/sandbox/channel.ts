import type { Duplex } from 'node:stream';

/**
 * Our end of Node's IPC channel, which is lines of JSON. Node's own end would buffer a line of any length, and throw
 * out of the event loop on one that is not JSON.
 */
export function readMessages(
  channel: Duplex,
  maxBytes: number,
  onMessage: (message: unknown) => void,
  onBad: () => void,
): void {
  let rest = '';
  channel.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    const messages: unknown[] = [];
    try {
      if (rest.length > maxBytes) throw new RangeError('The message is too long.');
      for (const line of lines) messages.push(JSON.parse(line));
    } catch {
      channel.destroy();
      onBad();
    }
    messages.forEach((message) => onMessage(message));
  });
}

export function writeMessage(channel: Duplex, message: unknown): void {
  if (channel.writable) channel.write(`${JSON.stringify(message)}\n`);
}
