import { expect, test } from '@jest/globals';
import { listMounts } from '../volume/mounts.ts';
import { findCgroupHome } from './cgroups.ts';

const unified = listMounts('30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate');

test("under version 2, groups go below the gateway's own, also once it has moved into its leaf", () => {
  for (const own of ['/pod/gateway', '/pod/gateway/holdfast-gateway']) {
    expect(findCgroupHome(`0::${own}\n`, unified)).toMatchObject({ version: 2, memory: '/sys/fs/cgroup/pod/gateway' });
  }
});

test("under version 1, a container's mounts start at its own group", () => {
  const mounts = listMounts(
    ['cpu,cpuacct', 'memory', 'pids']
      .map((names) => `1 2 0:3 /kubepods/a /sys/fs/cgroup/${names} rw - cgroup cgroup rw,${names}`)
      .join('\n'),
  );
  expect(
    findCgroupHome('3:cpu,cpuacct:/kubepods/a\n2:memory:/kubepods/a/b\n1:pids:/kubepods/a\n0::/\n', mounts),
  ).toEqual({
    version: 1,
    cpu: '/sys/fs/cgroup/cpu,cpuacct',
    memory: '/sys/fs/cgroup/memory/b',
    pids: '/sys/fs/cgroup/pids',
  });
});

test('without a hierarchy there is no sandbox', () => {
  expect(() => findCgroupHome('0::/\n', [])).toThrow('memory controller');
});
