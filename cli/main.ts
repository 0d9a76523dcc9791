import { codeOf } from './failure.ts';
import { run } from './program.ts';

process.stdout.on('error', (error) => {
  // A reader such as `head` may stop early.
  if (codeOf(error) !== 'EPIPE') throw error;
  process.exit();
});

await run(process.argv.slice(2));
