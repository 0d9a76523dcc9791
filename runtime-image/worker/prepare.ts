// Makes the routine worker's start-up snapshot. It fits one Node binary only, so the image runs this again with its own.
import { execFileSync } from 'node:child_process';
import { basename } from 'node:path';
import { routineSnapshot, workerEnvironment, workerFlags } from '../../gateway/api/worker.ts';

// Node warns of each built-in module that it has not itself tried in a snapshot. The worker's tests run from this one.
const snapshotFlags = ['--no-warnings', '--snapshot-blob', basename(routineSnapshot), '--build-snapshot'];

execFileSync(process.execPath, [...workerFlags, ...snapshotFlags, 'routine.js'], {
  cwd: __dirname,
  env: workerEnvironment,
  stdio: 'inherit',
});
