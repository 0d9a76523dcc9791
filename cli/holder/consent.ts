import { minTcbSchema, type Runtime } from '../../crds/harness.ts';
import { policySchema } from '../../crds/policy.ts';
import { readYaml } from '../../crds/yaml-text.ts';
import type { Attested } from '../../egress/identity/attested.ts';
import { measure } from '../../egress/identity/initdata.ts';
import { refusalOfRuntime, type Consent } from '../../gateway/api/consent.ts';
import { chooseOne, readManifests } from '../author/read-manifests.ts';
import { readTextFile } from '../author/text-file.ts';
import { Refusal, UsageError } from '../failure.ts';
import { Cluster } from '../kube/cluster.ts';
import type { ConfirmOptions, HolderOptions } from '../options.ts';
import { emit, note } from '../output.ts';
import { poll } from '../poll.ts';
import { confirm } from '../prompt.ts';
import { formatTime } from '../time-text.ts';
import { nameOfPlace, type Place } from '../wallet/enrolment.ts';
import { Wallet } from '../wallet/wallet.ts';
import { explainFailure, PodConnection, type Accept } from './connection.ts';
import { factChanges, renderConsentScreen } from './consent-screen.ts';
import { runtimeFacts, runtimeOf, SIMULATED_WARNING, termsFacts } from './facts.ts';
import { chooseFolder, type FolderWishes } from './folder-choice.ts';
import { issueConsent, sendGrant, type Terms } from './grant.ts';
import { phaseAdvice } from './phases.ts';
import { clusterRoute, holdersWithKey, routeFor, type Destination } from './route.ts';
import { chosenEnrolment, requireCovered } from './session.ts';
import { chooseTrust, laterConsent, requireVouchedFor, type Wishes } from './terms.ts';

export interface ConsentOptions extends HolderOptions, ConfirmOptions, FolderWishes, Omit<Wishes, 'policy' | 'minTcb'> {
  allowSimulated?: boolean;
  identity?: string;
  policy?: string;
  minTcb?: string;
  next?: string;
  reset?: boolean;
  dryRun?: boolean;
  wait: number;
}

export async function consent(options: ConsentOptions): Promise<void> {
  const wallet = await Wallet.open(options);
  const { value, text } = await giveConsent(wallet, await findDestination(wallet, options), options);
  emit(options, value, text);
}

/** `expect` pins the pod, as `--identity` does: it throws for any other, before the holder is asked. */
export async function giveConsent(wallet: Wallet, destination: Destination, options: ConsentOptions, expect?: Accept) {
  const { wishes, next } = await readWishes(options, destination);
  const earlier = wallet.enrolmentAt(destination);
  const maySimulate = options.allowSimulated ?? earlier?.consent.platformClass === 'simulated';

  let first: Attested | undefined;
  let agreed: Consent | undefined;
  const connection = await PodConnection.to(destination, wallet.key, (pod) => {
    runtimeOf(pod);
    if (pod.platform === 'simulated' && !maySimulate) {
      throw new Refusal(
        `The platform is simulated, so no key was sent. ${SIMULATED_WARNING} For a trial, pass --allow-simulated.`,
      );
    }
    if (options.identity && pod.identity !== options.identity) {
      throw new Refusal(`The pod has identity ${pod.identity}, not the one that you named, so no key was sent.`);
    }
    expect?.(pod);
    // The connection may be lost while the holder reads. Its successor must be what they read about.
    if (pod.identity !== (first ??= pod).identity)
      throw new Refusal('The pod changed meanwhile. Run the command again.');
    if (agreed) requireCovered(agreed, pod);
  });

  try {
    const overview = await poll(options.wait, () =>
      connection.client.call('overview', {}).catch((error: unknown) => {
        throw explainFailure(error, destination);
      }),
    );
    const { pod } = connection;
    const { create, ledgerHead, consequence, ...folder } = chooseFolder(
      wallet,
      destination,
      pod,
      overview.enrolment,
      options,
    );
    // A wallet from an older backup knows less than the pod, which is believed only if that wallet trusts it already.
    const later = laterConsent(overview, earlier?.consent);
    const believed = earlier && !refusalOfRuntime(earlier.consent, pod) ? later : undefined;
    const trust = chooseTrust(pod, wishes, options.reset ? undefined : (believed ?? earlier?.consent));
    const terms: Terms = { ...folder, ...trust, harness: destination.harness };
    const facts = { ...runtimeFacts(runtimeOf(pod), overview), ...termsFacts(terms) };
    const changes = earlier && factChanges(earlier.shown.facts, facts);
    const screen = renderConsentScreen({
      place: destination,
      pod,
      facts,
      changes,
      next: next && {
        identity: next.identity,
        changes: factChanges(runtimeFacts(runtimeOf(pod)), runtimeFacts(next.runtime)),
      },
      consequences: [
        consequence,
        ...(later && !believed
          ? ['This replaces a consent from another copy of your wallet. Its rules and publishers are not carried over.']
          : []),
        ...(options.acceptRestore
          ? ['You accept its record as it is. What happened after that copy is forgotten, and may happen again.']
          : []),
        'It may run your agents while you are away, for 90 days or until you run "holdfast revoke".',
      ],
    });
    const summary = {
      harness: nameOfPlace(destination),
      identity: pod.identity,
      platform: pod.platform,
      facts,
      changes,
    };
    if (options.dryRun) return { value: summary, text: screen };
    note(screen);
    if (options.yes && !options.identity && !expect) requireVouchedFor(pod, terms, earlier?.consent);
    await confirm(options, 'Do you consent?');

    agreed = issueConsent(wallet, terms, earlier);
    requireCovered(agreed, connection.pod);
    if (create || options.acceptRestore) {
      // First, or a "wallet serve" that is running would report the old head and stop the folder again.
      await wallet.update(destination, (current) => current && { ...current, ledgerHead: undefined });
    }
    const state = await sendGrant(wallet, connection, agreed, {
      create,
      ledgerHead,
      acceptRestore: options.acceptRestore,
    });
    const inForce = state.phase === 'Consented';
    const enrolment = {
      ...destination,
      consent: agreed,
      shown: { identity: pod.identity, facts },
      ledgerHead: inForce ? state.ledger?.head : ledgerHead,
    };
    await wallet.update(destination, () => enrolment);
    if (!inForce) throw new Refusal(phaseAdvice[state.phase]);

    const expiresAt = formatTime(agreed.expiresAt);
    const mark = pod.platform === 'simulated' ? ' (simulated)' : '';
    return {
      value: { ...summary, phase: state.phase, expiresAt, created: create },
      text: `Consented to ${summary.harness}${mark} until ${expiresAt}.`,
    };
  } finally {
    await connection.close();
  }
}

async function findDestination(wallet: Wallet, options: ConsentOptions): Promise<Destination> {
  const known = chosenEnrolment(wallet, options);
  if (known) return { namespace: known.namespace, harness: known.harness, route: await routeFor(known.route, options) };

  const { namespace, harness, relay } = options;
  if (relay) {
    if (namespace && harness) return { namespace, harness, route: { kind: 'relay', address: relay } };
    throw new UsageError('With --relay, name the harness too: -n NAMESPACE --harness NAME.');
  }
  const cluster = await Cluster.connect(options);
  const holders = await poll(options.wait, () => holdersWithKey(cluster, wallet.key.publicKey, harness));
  const [only, ...others] = new Set(holders.map(({ spec }) => spec.harness));
  if (!only || others.length > 0) throw new UsageError(`Choose with --harness: ${[only, ...others].join(', ')}.`);
  return { namespace: cluster.namespace, harness: only, route: clusterRoute(cluster, options) };
}

async function readWishes(options: ConsentOptions, place: Place) {
  const next = options.next === undefined ? undefined : await readNextRuntime(options.next, place);
  const wishes: Wishes = {
    ...options,
    nextIdentity: [...(options.nextIdentity ?? []), ...(next ? [next.identity] : [])],
    minTcb: options.minTcb === undefined ? undefined : readYaml(options.minTcb, '--min-tcb').parse(minTcbSchema),
    policy:
      options.policy === undefined
        ? undefined
        : readYaml(await readTextFile(options.policy), options.policy).parse(policySchema),
  };
  return { wishes, next };
}

async function readNextRuntime(file: string, { harness }: Place): Promise<{ identity: string; runtime: Runtime }> {
  const { runtime } = chooseOne((await readManifests(file)).harnesses, { file, kind: 'Harness', name: harness }).spec;
  return { runtime, identity: measure({ role: 'runtime', runtime }).digest };
}
