import { Pool, type buildConnector } from 'undici';
import { connectAttested, type ConnectOptions } from './connect.ts';
import { MAX_CONNECTION_AGE_MS } from './messages.ts';

/** Holds each request back until its connection is attested. The origin's host is never dialled: `open` is. */
function attestedConnector(options: ConnectOptions): buildConnector.connector {
  return (_origin, callback) => {
    connectAttested(options).then(
      ({ socket }) => callback(null, socket),
      (error: Error) => callback(error, null),
    );
  };
}

/**
 * Keeps connections, because each costs a quote. An old one finishes what it is doing and takes nothing new,
 * so the peer is attested again without a stream being cut.
 */
export function attestedPool(origin: string | URL, options: ConnectOptions, poolOptions: Pool.Options = {}): Pool {
  return new Pool(origin, {
    allowH2: false,
    clientTtl: MAX_CONNECTION_AGE_MS,
    keepAliveTimeout: MAX_CONNECTION_AGE_MS,
    keepAliveMaxTimeout: MAX_CONNECTION_AGE_MS,
    ...poolOptions,
    connect: attestedConnector(options),
  });
}
