import { createHash } from 'node:crypto';
import type { TLSSocket } from 'node:tls';

export const CONTEXT_BYTES = 32;

/** The 64 bytes of report data: SHA-512 over the hash of the server's key and what ties it to one connection. */
export function bindingOf(serverKey: Buffer, ...parts: Buffer[]): Buffer {
  const keyHash = createHash('sha256').update(serverKey).digest();
  return createHash('sha512')
    .update(Buffer.concat([keyHash, ...parts]))
    .digest();
}

export interface Bindings {
  server: Buffer;
  client: Buffer;
}

/** Only the two ends of this connection can compute these. Each has its own, so that a proof cannot be reflected. */
export function bindingsOf(socket: TLSSocket, serverKey: Buffer, context: Buffer): Bindings {
  const bind = (end: string) =>
    bindingOf(serverKey, context, socket.exportKeyingMaterial(32, `EXPORTER-holdfast-ratls-v1-${end}`, context));
  return { server: bind('server'), client: bind('client') };
}
