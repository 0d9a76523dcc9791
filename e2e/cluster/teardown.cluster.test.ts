import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { execa } from 'execa';
import { machineDriver } from './cluster.ts';
import { Kubectl } from './kubectl.ts';
import { checkout } from './paths.ts';

// A cluster belongs to its checkout, so a copy of the code has a second one to crash.
const copy = mkdtempSync(join(tmpdir(), 'holdfast-checkout-'));
for (const path of ['e2e/cluster', 'crds', 'package.json'])
  cpSync(join(checkout, path), join(copy, path), { recursive: true });
symlinkSync(join(checkout, 'node_modules'), join(copy, 'node_modules'));

const call = (name: string) =>
  execa({ cwd: copy })`${process.execPath} --eval ${`import('./e2e/cluster/cluster.ts').then((m) => m.${name}())`}`;
const lines = async (command: string) => (await execa({ shell: true, reject: false, lines: true })(command)).stdout;
const isolated = (await machineDriver()).isolated;

afterAll(async () => {
  if (isolated) await call('clusterDown');
  rmSync(copy, { recursive: true });
});

(isolated ? test : test.skip)(
  'the namespace cluster changes nothing of the machine, and after a crash leaves no process, cgroup or loop device',
  async () => {
    const machine = () =>
      lines(`sysctl vm.overcommit_memory kernel.panic kernel.panic_on_oops net.ipv4.ip_forward; ip route; ip -o link;
        grep -e kubelet -e containerd -e ${copy} /proc/self/mounts`);
    const before = await machine();

    await call('clusterUp');
    const kubectl = new Kubectl(join(copy, '.holdfast/kubeconfig'));
    const spec = { volumeMode: 'Block', accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    await kubectl.apply([{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'disk' }, spec }]);
    await kubectl.run('wait', 'pvc/disk', '--for=jsonpath={.status.phase}=Bound');
    const pid = Number(readFileSync(join(copy, '.holdfast/cluster/unshare.pid'), 'utf8'));
    const cgroup = /holdfast-\w+/.exec(readFileSync(`/proc/${pid}/cgroup`, 'utf8'))![0];
    const remains = async () => ({
      processes: await lines(`grep -ls ${cgroup} /proc/[0-9]*/cgroup`),
      cgroups: await lines(`find /sys/fs/cgroup -name ${cgroup}`),
      loopDevices: await lines(`losetup --list | grep ${copy}`),
    });
    for (const found of Object.values(await remains())) expect(found).not.toEqual([]);
    expect(await machine()).toEqual(before);

    process.kill(pid, 'SIGKILL');
    await call('clusterDown');
    expect(await remains()).toEqual({ processes: [], cgroups: [], loopDevices: [] });
  },
  180_000,
);
