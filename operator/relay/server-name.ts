import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { createSecureContext, TLSSocket } from 'node:tls';

const MAX_HELLO_BYTES = 16 * 1024;

/** It has no key, so no handshake can get further than the hello. */
const keyless = createSecureContext();

/**
 * Reads a ClientHello, and leaves the socket paused. OpenSSL does the parsing, on a copy whose replies go nowhere.
 * Resolves to undefined for anything that is not TLS with a server name.
 */
export function readHello(socket: Socket): Promise<{ serverName: string; bytes: Buffer } | undefined> {
  const chunks: Buffer[] = [];
  const copy = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  return new Promise((resolve) => {
    function finish(serverName?: string): void {
      socket.pause().off('data', feed).off('close', giveUp);
      resolve(serverName ? { serverName, bytes: Buffer.concat(chunks) } : undefined);
      setImmediate(() => parser.destroy());
    }
    function feed(chunk: Buffer): void {
      chunks.push(chunk);
      if (socket.bytesRead > MAX_HELLO_BYTES) finish();
      else copy.push(chunk);
    }
    const giveUp = () => finish();
    const parser = new TLSSocket(copy, { isServer: true, secureContext: keyless, SNICallback: finish }).on(
      'error',
      giveUp,
    );
    socket.on('data', feed).on('close', giveUp);
  });
}
