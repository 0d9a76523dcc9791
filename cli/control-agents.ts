import { existsSync } from 'node:fs';
import type { Action, ControlOptions } from './agent-actions.ts';
import { UsageError } from './failure.ts';
import { walletPath } from './wallet/location.ts';

/** As the holder, if the wallet has consented and nothing on the command line selects objects; else as the cluster. */
export async function controlAgents(action: Action, names: string[], options: ControlOptions): Promise<void> {
  if (names.length > 0 && (options.all ?? options.selector)) {
    throw new UsageError('Give names, or a selector or --all, but not both.');
  }
  const selectsObjects = options.cluster ?? options.selector ?? options.holder;
  if (!selectsObjects && (action === 'retry' || options.wallet || existsSync(walletPath(options)))) {
    const [{ Wallet }, { matchingEnrolments }, { controlAsHolder }] = await Promise.all([
      import('./wallet/wallet.ts'),
      import('./holder/session.ts'),
      import('./holder/agent-control.ts'),
    ]);
    const wallet = await Wallet.open(options);
    if (action === 'retry' || matchingEnrolments(wallet, options).length > 0) {
      return controlAsHolder(action, names, options, wallet);
    }
  }
  const { controlAsCluster } = await import('./platform/agent-requests.ts');
  return controlAsCluster(action as Exclude<Action, 'retry'>, names, options);
}
