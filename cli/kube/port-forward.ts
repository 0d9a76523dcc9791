import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { WebSocket, type ClientOptions } from 'ws';
import { HttpRefusal, messageOf, Refusal } from '../failure.ts';
import { NotYet } from '../poll.ts';
import type { Cluster } from './cluster.ts';
import { podPath, type Metadata } from './resources.ts';

const DATA_CHANNEL = 0;
/** Each channel opens with the port's number. */
const PORT_BYTES = 2;

export type PodName = Pick<Metadata, 'namespace' | 'name'>;

/**
 * A TCP stream to an ordinary pod. It cannot reach a Kata pod: the runtime dials localhost outside the VM.
 * The library's own port-forward has no back-pressure, and does not report an end.
 */
export async function portForward(cluster: Cluster, { namespace, name: pod }: PodName, port: number): Promise<Duplex> {
  const { url, options } = await cluster.endpoint(`${podPath({ namespace }, pod)}/portforward?ports=${port}`);
  const socket = new WebSocket(url, 'v4.channel.k8s.io', {
    ...(options as ClientOptions),
    perMessageDeflate: false,
    handshakeTimeout: 15_000,
  });
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => socket.resume(),
    write: (chunk: Buffer, _encoding, done) => socket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]), done),
    final(done) {
      socket.close();
      done();
    },
    destroy(error, done) {
      socket.terminate();
      done(error);
    },
  });

  const opened = new Set<number | undefined>();
  socket.on('message', (message: Buffer) => {
    const channel = message[0];
    const payload = message.subarray(opened.has(channel) ? 1 : 1 + PORT_BYTES);
    opened.add(channel);
    if (payload.length === 0) return;
    if (channel !== DATA_CHANNEL) stream.destroy(new Refusal(`Pod ${pod} is not listening: ${payload.toString()}`));
    else if (!stream.push(payload)) socket.pause();
  });
  socket.on('close', () => stream.push(null));
  // A refusal can arrive with the upgrade. It waits for a reader, and is no crash if that reader has gone.
  socket.once('open', () => socket.pause());
  stream.on('error', () => undefined);

  let status: number | undefined;
  socket.once('unexpected-response', (_request, response) => {
    status = response.statusCode;
    socket.terminate();
  });

  await once(socket, 'open').catch((error: unknown) => {
    if (status === 403) {
      throw new HttpRefusal(
        status,
        `You may not port-forward to pod ${pod}. Ask for get and create on pods/portforward in namespace ${namespace}.`,
      );
    }
    throw new NotYet(
      `Cannot port-forward to pod ${pod}: ${status ? `the cluster answered ${status}.` : messageOf(error)}`,
    );
  });
  socket.on('error', (error) => stream.destroy(error));
  return stream;
}
