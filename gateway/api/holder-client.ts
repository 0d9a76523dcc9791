import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { ARCHIVE_PATH, HOLDER_PREFIX, holderMethods } from './holder.ts';
import { RpcClient, send } from './rpc.ts';

/** `dispatcher` must prove the holder's key, and verify the pod on each connection that it opens. */
export class HolderClient extends RpcClient<typeof holderMethods> {
  constructor(dispatcher: Dispatcher) {
    super(dispatcher, HOLDER_PREFIX, holderMethods);
  }

  downloadArchive(agent?: string): Promise<Readable> {
    return send(this.dispatcher, {
      method: 'GET',
      path: ARCHIVE_PATH,
      query: agent === undefined ? undefined : { agent },
    });
  }

  async uploadArchive(archive: Readable): Promise<void> {
    const body = await send(this.dispatcher, { method: 'PUT', path: ARCHIVE_PATH, body: archive });
    await body.dump();
  }
}
