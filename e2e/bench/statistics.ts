/** The smallest sample that at least this share of the samples do not exceed. */
export function quantile(samples: readonly number[], share: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];
  if (value === undefined || samples.some(Number.isNaN)) throw new Error('There are no samples, or one is missing.');
  return value;
}

export function median(samples: readonly number[]): number {
  return quantile(samples, 0.5);
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Cumulative counts by upper bound, as Prometheus keeps them. The answer is a bound, so it errs on the high side. */
export function histogramQuantile(buckets: ReadonlyMap<number, number>, share: number): number {
  const total = buckets.get(Infinity);
  if (!total) throw new Error('The histogram is empty.');
  return Math.min(...[...buckets].flatMap(([bound, count]) => (count >= total * share ? bound : [])));
}

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** One after another. */
export async function sample<T>(count: number, take: (index: number) => Promise<T>): Promise<T[]> {
  const samples: T[] = [];
  for (let index = 0; index < count; index++) samples.push(await take(index));
  return samples;
}

/** The median of each figure. */
export function medians<Figure extends string>(samples: Record<Figure, number>[]): Record<Figure, number> {
  const figures = Object.keys(samples[0] ?? {}) as Figure[];
  const entries = figures.map((figure) => [figure, median(samples.map((each) => each[figure]))]);
  return Object.fromEntries(entries) as Record<Figure, number>;
}
