// The processes and the network of the site's own containers, as the node sees them.
import type { Site } from '../support/site.ts';
import { insist, until } from './patience.ts';

export interface Process {
  pid: number;
  parent: number;
  uid: number;
  command: string;
}

export interface Container {
  pod: string;
  /** `gateway`, `operator`, `relay` or `front`. */
  name: string;
  id: string;
  ip: string;
  startedAt: number;
  /** Its first Node process. */
  main: Process;
  /** All that descend from `main`. */
  children: Process[];
}

export interface Usage {
  memoryBytes: number;
  descriptors: number;
  mounts: number;
}

const LIST = 'ctr --namespace=k8s.io task list; echo; ps -e -o pid=,ppid=,uid=,args=';
const MEASURE = `for pid; do
  echo $(awk '/^RssAnon/ { print $2 }' /proc/$pid/status) $(ls /proc/$pid/fd | wc -l) $(wc -l </proc/$pid/mountinfo)
done`;

/** The running containers that hold Holdfast's own programs. */
export async function listContainers(site: Site): Promise<Container[]> {
  const [pods, { stdout }] = await Promise.all([site.pods(), site.cluster.onNode('sh', ['-c', LIST])]);
  const processes = [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) (.*)$/gm)].map(([, pid, parent, uid, command = '']) => {
    return { pid: Number(pid), parent: Number(parent), uid: Number(uid), command };
  });
  const below = ({ pid }: Process): Process[] =>
    processes.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...below(child)]);

  return pods.flatMap(({ metadata, status }) =>
    (status?.containerStatuses ?? []).flatMap(({ name, containerID = '', state }) => {
      const id = containerID.replace('containerd://', '');
      const pid = id && new RegExp(`^${id} +(\\d+) +RUNNING`, 'm').exec(stdout)?.[1];
      const first = processes.find((process) => process.pid === Number(pid));
      if (!first || !['gateway', 'operator', 'relay', 'front'].includes(name)) return [];
      const all = [first, ...below(first)].filter(({ command }) => !/^\S*tini /.test(command));
      const [main] = all.toSorted((a, b) => Number(a.uid > 65_535) - Number(b.uid > 65_535));
      if (!main) return [];
      const children = all.filter((process) => process !== main);
      const startedAt = new Date(state?.running?.startedAt ?? Date.now()).getTime();
      return [{ pod: metadata?.name ?? '', name, id, ip: status?.podIP ?? '', startedAt, main, children }];
    }),
  );
}

/** `pod` may be the start of a pod's name. */
export function containerOf(site: Site, pod: string): Promise<Container> {
  return until(`a container of ${pod}`, async () =>
    (await listContainers(site)).find((one) => one.pod.startsWith(pod)),
  );
}

/** False if one of them had ended already. */
export function kill(site: Site, processes: Process[]): Promise<boolean> {
  return site.cluster.onNode('kill', ['-KILL', ...processes.map(({ pid }) => String(pid))]).then(
    () => true,
    () => false,
  );
}

/** Nothing for a container that has ended meanwhile. */
export async function measure(site: Site, containers: Container[]): Promise<(Usage | undefined)[]> {
  const pids = containers.map(({ main }) => String(main.pid));
  const { stdout } = await site.cluster.onNode('sh', ['-c', MEASURE, 'sh', ...pids]);
  return stdout.split('\n').map((line) => {
    const [kibibytes = 0, descriptors = 0, mounts] = line.split(' ').map(Number);
    return mounts ? { memoryBytes: kibibytes * 1024, descriptors, mounts } : undefined;
  });
}

async function inNetworkOf(site: Site, { main }: Container, command: string[], input?: string): Promise<string> {
  const enter = [`--target=${main.pid}`, '--net'];
  return (await site.cluster.onNode('nsenter', [...enter, ...command], { input })).stdout;
}

/** Drops matching packets inside one pod, with no reset, until the function that it gives is called. */
export async function dropPackets(site: Site, pod: string, table: string, match: { input: string; output: string }) {
  const nft = (rules: string) =>
    insist(`the packet filter of ${pod}`, async () => {
      // Declaring the table first makes its removal safe to repeat.
      const input = `table ip ${table} {}\ndelete table ip ${table}\n${rules}\n`;
      await inNetworkOf(site, await containerOf(site, pod), ['nft', '--file', '-'], input);
    });
  const chains = Object.entries(match).map(
    ([hook, packets]) => `chain ${hook} { type filter hook ${hook} priority 0; ${packets} drop; }`,
  );
  await nft(`table ip ${table} {\n${chains.join('\n')}\n}`);
  return () => nft('');
}

/** The local ports of a container's open connections to a port. */
export async function portsConnectedTo(site: Site, container: Container, port: number): Promise<string[]> {
  const sockets = await inNetworkOf(site, container, ['ss', '-Htn', 'state', 'established', 'dport', '=', `:${port}`]);
  return [...sockets.matchAll(/^\d+ +\d+ +\S+:(\d+)/gm)].map(([, local = '']) => local);
}

export async function leaderAmong(site: Site, containers: Container[]): Promise<Container | undefined> {
  const { acquireTime = 0, holderIdentity } = await site.lease();
  // A killed leader's lease names its pod until it expires, and by then the pod has a new container.
  const acquiredAt = new Date(acquireTime).getTime();
  return containers.find(({ pod, startedAt }) => holderIdentity?.startsWith(pod) && startedAt <= acquiredAt);
}
