import { open } from 'node:fs/promises';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { postJson } from '../post-json.ts';

export interface LedgerBatch {
  namespace: string;
  holder: string;
  lines: string[];
}

/** Resolves only when the lines are safe: the pod may forget them afterwards. */
export type LedgerSink = (batch: LedgerBatch) => Promise<unknown>;

/** `-` is standard output; logs go to standard error. */
export function jsonLinesSink(path: string): LedgerSink {
  const inTurn = pLimit(1);
  const print = promisify<string>(process.stdout.write.bind(process.stdout));
  return ({ lines }) =>
    inTurn(() => (path === '-' ? print : (text: string) => append(path, text))(`${lines.join('\n')}\n`));
}

/** Opens the file each time, so that it can be rotated by renaming. */
async function append(path: string, text: string): Promise<void> {
  await using file = await open(path, 'a+');
  const { size } = await file.stat();
  // A write that was cut short must not swallow the first line of its repeat.
  const { bytesRead, buffer } = await file.read(Buffer.alloc(1), 0, 1, Math.max(size - 1, 0));
  await file.appendFile(bytesRead === 1 && buffer[0] !== 0x0a ? `\n${text}` : text);
  await file.datasync();
}

/** OTLP/HTTP with JSON encoding. Each line is the body of one log record. */
export function otlpSink(url: string, headers: Record<string, string>): LedgerSink {
  const attributesOf = (values: Record<string, string>) =>
    Object.entries(values).map(([key, stringValue]) => ({ key, value: { stringValue } }));
  return ({ namespace, holder, lines }) => {
    const observedTimeUnixNano = `${Date.now()}000000`;
    const attributes = attributesOf({
      'service.name': 'holdfast',
      'k8s.namespace.name': namespace,
      'holdfast.holder': holder,
    });
    const logRecords = lines.map((stringValue) => ({ observedTimeUnixNano, body: { stringValue } }));
    const scopeLogs = [{ scope: { name: 'holdfast.ledger' }, logRecords }];
    return postJson('OTLP endpoint', url, { resourceLogs: [{ resource: { attributes }, scopeLogs }] }, headers);
  };
}
