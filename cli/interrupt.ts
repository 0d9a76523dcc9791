/** Aborts on Ctrl-C or SIGTERM, for commands that run until stopped. A second signal ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const stop = () => {
    // Not at once: the lock library's handler runs next, and kills the process if it finds itself alone.
    setImmediate(() => process.off('SIGINT', stop).off('SIGTERM', stop));
    controller.abort();
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  return controller.signal;
}
