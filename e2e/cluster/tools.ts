import { existsSync } from 'node:fs';
import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { withLock } from './lock.ts';
import { binDir, cacheDir } from './paths.ts';
import { step } from './progress.ts';

/** Each package has a prefix of its own, since their libraries conflict. Later Kubernetes needs a newer containerd. */
const condaPackages = {
  kubectl: 'kubernetes-client=1.34',
  helm: 'kubernetes-helm=4',
  kind: 'kind',
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server=1.34',
  'kube-controller-manager': 'kubernetes-server=1.34',
  'kube-scheduler': 'kubernetes-server=1.34',
  kubelet: 'kubernetes-node=1.34',
  'kube-proxy': 'kubernetes-node=1.34',
  runc: 'runc',
  coredns: 'coredns',
  opa: 'opa',
};

export type Tool = keyof typeof condaPackages;

export function toolPath(tool: Tool): string {
  return join(binDir, tool);
}

export function findOnPath(program: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .filter((dir) => dir !== binDir)
    .map((dir) => join(dir, program))
    .find((path) => existsSync(path));
}

/** Links each tool into .holdfast/bin: from conda-forge where there is micromamba, otherwise the machine's own. */
export async function installTools(...tools: Tool[]): Promise<void> {
  const missing = tools.filter((tool) => !existsSync(toolPath(tool)));
  if (missing.length === 0) return;

  await withLock(join(cacheDir, 'tools'), async () => {
    await mkdir(binDir, { recursive: true });
    for (const tool of missing) {
      const program = findOnPath('micromamba') ? await fromCondaForge(tool) : findOnPath(tool);
      if (!program) throw new Error(`${tool} is missing. Put it on PATH, or install micromamba, which will fetch it.`);
      await rm(toolPath(tool), { force: true });
      await symlink(program, toolPath(tool));
    }
  });
}

async function fromCondaForge(tool: Tool): Promise<string> {
  const spec = condaPackages[tool];
  const prefix = join(cacheDir, 'tools', spec.replace('=', '-'));
  const complete = join(prefix, '.complete');
  if (!existsSync(complete)) {
    await step(`Installing ${spec} from conda-forge into ${prefix}`, async () => {
      await rm(prefix, { recursive: true, force: true });
      await execa`micromamba create --yes --quiet --prefix ${prefix} --override-channels --channel conda-forge ${spec}`;
      await writeFile(complete, '');
    });
  }
  return join(prefix, 'bin', tool);
}
