import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { holderSchema } from '../../crds/holder.ts';
import { parseInput } from '../../crds/parse-input.ts';
import { API_VERSION } from '../../crds/resource.ts';
import { writeYaml } from '../../crds/yaml-text.ts';
import { checkPin } from '../../egress/identity/pin.ts';
import { Refusal } from '../failure.ts';
import { note, printDocument, printJson } from '../output.ts';
import { walletPath } from '../wallet/location.ts';
import { BACKUP_ADVICE, createWallet, type PassphraseOptions } from '../wallet/manage.ts';
import { Wallet } from '../wallet/wallet.ts';
import { giveConsent, type ConsentOptions } from './consent.ts';
import { parseInvitation } from './invitation.ts';
import { parseRelayAddress } from './route.ts';

export interface JoinOptions extends ConsentOptions, PassphraseOptions {
  name?: string;
  consent: boolean;
  publishers: boolean;
}

/** Safe to repeat: it makes a wallet only if there is none. */
export async function join(link: string, options: JoinOptions): Promise<void> {
  const { relay, namespace, harness, identity, runtimePublishers, agentPublishers } = parseInvitation(link);
  const address = options.relay ?? relay;
  parseRelayAddress(address);
  const name = parseInput(holderSchema.shape.metadata.shape.name, options.name ?? loginName(), () => ({
    field: '--name',
  }));

  const isNew = !existsSync(walletPath(options));
  const wallet = isNew ? await createWallet(options) : await Wallet.open(options);
  note(isNew ? `Made your wallet, ${wallet.path}. ${BACKUP_ADVICE}` : `Using your wallet, ${wallet.path}.`);

  const { publicKey } = wallet.key;
  const holder = {
    apiVersion: API_VERSION,
    kind: 'Holder',
    metadata: { name, namespace },
    spec: { harness, publicKey },
  };
  const json = options.output === 'json';
  if (!json) {
    note('\nSend this to whoever invited you, for them to apply. It holds no secret.\n');
    printDocument(writeYaml(holder));
  }
  if (!options.consent || !(options.yes ?? process.stdin.isTTY)) {
    if (json) printJson({ publicKey, holder });
    return note('\nOnce it is applied, run "holdfast join" with the same link to give your consent.');
  }

  note('\nYour consent comes next. You may stop with Ctrl-C, and run the same command later.');
  const trusted = options.publishers && { runtimePublisher: runtimePublishers, agentPublisher: agentPublishers };
  const destination = { namespace, harness, route: { kind: 'relay', address } } as const;
  const result = await giveConsent(wallet, destination, { ...options, ...trusted }, (pod) => {
    const pin = { role: 'runtime', name: harness, identities: [identity], publishers: runtimePublishers } as const;
    // Whether simulation will do has been decided already.
    if (checkPin(pod, { ...pin, platformClass: 'simulated' })) {
      throw new Refusal(
        'The pod is not the one that the invitation describes, so no key was sent. Ask for a new invitation.',
      );
    }
  });
  if (json) printJson({ publicKey, holder, ...result.value });
  else note(`${result.text}\nNext: holdfast open`);
}

function loginName(): string {
  const words = userInfo()
    .username.toLowerCase()
    .match(/[a-z0-9]+/g);
  return words?.join('-') ?? 'holder';
}
