import { CommanderError } from 'commander';
import { codeOf, messageOf, UsageError } from './failure.ts';
import { note } from './output.ts';
import { buildProgram } from './program.ts';

process.stdout.on('error', (error) => {
  // A reader such as `head` may stop early.
  if (codeOf(error) !== 'EPIPE') throw error;
  process.exit();
});

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    note(`error: ${messageOf(error)}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
