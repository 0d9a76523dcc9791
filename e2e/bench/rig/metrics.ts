import { text } from 'node:stream/consumers';
import { sum } from '../statistics.ts';
import type { Api } from './api.ts';

/** One scrape of a Prometheus endpoint. */
export class Metrics {
  readonly #lines: string[];

  constructor(exposition: string) {
    this.#lines = exposition.split('\n');
  }

  static async scrape(api: Api, path: string): Promise<Metrics> {
    return new Metrics(await text(await api.open(path, {})));
  }

  /** Over the series whose labels match every pattern. A name that is not exported is an error, not a zero. */
  total(name: string, ...patterns: RegExp[]): number {
    const matching = this.#series(name).filter(({ labels }) => patterns.every((pattern) => pattern.test(labels)));
    return sum(matching.map(({ value }) => value));
  }

  /** What a histogram without labels has gained since an earlier scrape. */
  bucketsSince(earlier: Metrics, name: string): Map<number, number> {
    const before = new Map(earlier.#series(`${name}_bucket`).map(({ labels, value }) => [labels, value]));
    return new Map(
      this.#series(`${name}_bucket`).map(({ labels, value }) => [
        Number(/le="([\d.]+)"/.exec(labels)?.[1] ?? Infinity),
        value - (before.get(labels) ?? 0),
      ]),
    );
  }

  #series(name: string): { labels: string; value: number }[] {
    const lines = this.#lines.filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `));
    if (lines.length === 0) throw new Error(`The metric ${name} is not exported.`);
    return lines.map((line) => ({
      labels: line.slice(name.length, line.lastIndexOf(' ')),
      value: Number(line.slice(line.lastIndexOf(' '))),
    }));
  }
}
