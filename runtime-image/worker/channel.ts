import type { FromWorker, ToWorker } from '../../gateway/api/worker.ts';

export function tellGateway(message: FromWorker): void {
  process.send?.(message);
}

/** Node holds messages back until there is a listener, so those sent during start-up are not lost. */
export function listenToGateway(handle: (message: ToWorker) => void): void {
  if (!process.connected) throw new Error('a worker is started by the gateway, with an IPC channel');
  process.on('disconnect', () => process.exit(0));
  process.on('message', handle);
}
