import type { TLSSocket } from 'node:tls';

/** Readies a socket that has carried the evidence exchange for Node's HTTP/2, which takes over its native handle. */
export async function readyForHttp2(socket: TLSSocket): Promise<TLSSocket> {
  // Node aborts the process if a write that HTTP/2 did not make finishes after the takeover.
  if (socket.writableLength > 0) await new Promise((flushed) => socket.write('', flushed));
  // The peer's role settles the protocol, but Node serves HTTP/2 only on a socket that looks negotiated.
  socket.alpnProtocol = 'h2';
  return socket;
}
