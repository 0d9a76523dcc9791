/** Announces a long step on stderr, and says how long it took. */
export async function step<T>(title: string, work: () => Promise<T>): Promise<T> {
  const started = performance.now();
  const report = (state: string) => {
    process.stderr.write(`    ${state} ${Math.round((performance.now() - started) / 1000)} s\n`);
  };
  process.stderr.write(`==> ${title}\n`);
  const heartbeat = setInterval(report, 15_000, 'still working after');
  try {
    const result = await work();
    report('done in');
    return result;
  } finally {
    clearInterval(heartbeat);
  }
}
