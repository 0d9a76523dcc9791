import type { Duplex } from 'node:stream';
import type { ZodType } from 'zod';
import { AttestationError } from '../evidence/attestation-error.ts';

const HEADER_BYTES = 4;

/** A big-endian length, then JSON. */
export function writeFrame(socket: Duplex, message: unknown): void {
  const body = Buffer.from(JSON.stringify(message));
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(body.length);
  socket.write(Buffer.concat([header, body]));
}

export async function readFrame<Message>(socket: Duplex, schema: ZodType<Message>, maxBytes: number): Promise<Message> {
  const length = (await readExactly(socket, HEADER_BYTES)).readUInt32BE();
  if (length === 0 || length > maxBytes) throw new AttestationError('HandshakeFailed');
  const body = await readExactly(socket, length);
  try {
    return schema.parse(JSON.parse(body.toString()));
  } catch (cause) {
    throw new AttestationError('HandshakeFailed', undefined, { cause });
  }
}

/** Takes no byte beyond `count`: what follows belongs to HTTP. */
function readExactly(socket: Duplex, count: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const settle = (bytes?: Buffer) => {
      socket.off('readable', attempt).off('end', closed).off('close', closed);
      if (bytes?.length === count) resolve(bytes);
      else reject(new AttestationError('Unreachable', 'The connection closed during attestation.'));
    };
    const closed = () => settle();
    const attempt = () => {
      const bytes = socket.read(count) as Buffer | null;
      if (bytes) settle(bytes);
      else if (socket.destroyed || socket.readableEnded) settle();
    };
    socket.on('readable', attempt).on('end', closed).on('close', closed);
    attempt();
  });
}
