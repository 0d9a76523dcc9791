import { join } from 'node:path';
import { PodConnection } from '../../../cli/holder/connection.ts';
import { chooseFolder } from '../../../cli/holder/folder-choice.ts';
import { issueConsent, sendGrant } from '../../../cli/holder/grant.ts';
import type { Destination } from '../../../cli/holder/route.ts';
import { chooseTrust } from '../../../cli/holder/terms.ts';
import { Wallet } from '../../../cli/wallet/wallet.ts';
import { agentSpecSchema, definitionDigest, definitionOf } from '../../../crds/agent.ts';
import { signDefinition } from '../../../egress/keys/definition-signature.ts';
import { waitFor } from '../../cluster/wait.ts';

/** A holder played in this process by the CLI's own wallet code, since a fleet has too many for a command each. */
export class Member {
  readonly name: string;
  readonly #destination: Destination;
  readonly #wallet: Wallet;

  private constructor(name: string, destination: Destination, wallet: Wallet) {
    this.name = name;
    this.#destination = destination;
    this.#wallet = wallet;
  }

  static async create(name: string, destination: Destination, directory: string): Promise<Member> {
    return new Member(name, destination, await Wallet.create({ wallet: join(directory, `${name}.json`) }));
  }

  get holder(): object {
    const spec = { harness: this.#destination.harness, publicKey: this.#wallet.key.publicKey };
    return { metadata: { name: this.name }, spec };
  }

  /** Consents to whatever runtime proves itself, as `holdfast consent --yes` does. */
  async consent(): Promise<void> {
    const [wallet, destination] = [this.#wallet, this.#destination];
    const connection = await PodConnection.to(destination, wallet.key, () => undefined);
    try {
      await waitFor(`a pod for ${this.name}`, () => connection.client.call('overview', {}));
      const { enrolment, platformClass } = chooseFolder(wallet, destination, connection.pod, undefined, {});
      const trust = chooseTrust(connection.pod, {}, undefined);
      const terms = { enrolment, platformClass, ...trust, harness: destination.harness };
      await sendGrant(wallet, connection, issueConsent(wallet, terms, undefined), { create: true });
    } finally {
      await connection.close();
    }
  }

  /** A signed Agent, labelled with the set that it belongs to. */
  async agent(set: string, fields: object, index = 0): Promise<object> {
    const { key } = this.#wallet;
    const metadata = { name: `${set}-${this.name}-${index}`, labels: { set } };
    const spec = { holder: this.name, ...fields };
    const digest = definitionDigest(definitionOf({ metadata, spec: agentSpecSchema.parse(spec) }));
    const signature = await signDefinition({ digest, holder: key.publicKey, signedAt: Date.now() }, key);
    return { metadata, spec: { ...spec, signature } };
  }
}
