import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const checkout = join(fileURLToPath(import.meta.url), '../../..');

export const stateDir = join(checkout, '.holdfast');
export const binDir = join(stateDir, 'bin');
export const kubeconfigFile = join(stateDir, 'kubeconfig');

/** Everything that a running cluster owns. It goes when the cluster does. */
export const clusterDir = join(stateDir, 'cluster');

/** Downloads and images, shared by every checkout on the machine. */
export const cacheDir = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'holdfast');
