import { randomUUID } from 'node:crypto';
import { PassThrough, pipeline } from 'node:stream';

type Open<Request, Frame> = (request: Request, signal: AbortSignal) => AsyncIterable<Frame>;

/** Adds frames of ours to one of the event streams that dsh sends to each open page. */
export function withExtraFrames<Request, Frame extends { payload: unknown }>(open: Open<Request, Frame>) {
  const pages = new Set<PassThrough>();
  return {
    open: (request: Request, signal: AbortSignal): AsyncIterable<Frame> => {
      const page = new PassThrough({ objectMode: true });
      pages.add(page);
      pipeline(open(request, signal), page, () => pages.delete(page));
      return page;
    },
    send(payload: Frame['payload']): void {
      for (const page of pages) if (page.writable) page.write({ rpcId: randomUUID(), payload });
    },
  };
}
