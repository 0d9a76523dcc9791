import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { apiServer, controllerManager, etcd } from './control-plane-programs.ts';
import { createCredentials, writeKubeconfig } from './credentials.ts';
import { Daemon } from './daemon.ts';
import { Kubectl } from './kubectl.ts';
import { freePort } from './loopback.ts';
import { stateDir } from './paths.ts';
import { installTools } from './tools.ts';

export interface ControlPlaneOptions {
  /** Adds garbage collection, StatefulSets' pods and default service accounts. A list gives it further flags. */
  controllerManager?: boolean | string[];
  apiServerFlags?: string[];
}

export interface ControlPlane {
  server: string;
  certificate: string;
  /** A member of system:masters, as in `kubeconfig`. */
  token: string;
  kubeconfig: string;
  kubectl: Kubectl;
  /** Writes a kubeconfig that acts as the service account, for testing RBAC, and returns its path. */
  kubeconfigFor(namespace: string, serviceAccount: string): Promise<string>;
  /** Kills the API server, runs `whileDown`, and resolves when it is ready again on the same port. */
  restartApiServer(whileDown?: () => Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

/** A real etcd and API server on free loopback ports, with no node. It needs no root and shares nothing. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  await installTools('kubectl', 'helm', 'etcd', 'kube-apiserver', 'kube-controller-manager');
  await mkdir(join(stateDir, 'control-planes'), { recursive: true });
  const dir = await mkdtemp(join(stateDir, 'control-planes/'));
  const [etcdPort, etcdPeer, api] = await Promise.all([freePort(), freePort(), freePort()]);
  const credentials = await createCredentials(dir);
  const access = {
    server: `https://127.0.0.1:${api}`,
    certificate: credentials.certificate,
    token: credentials.adminToken,
  };
  const kubeconfig = join(dir, 'kubeconfig');
  await writeKubeconfig(kubeconfig, access);
  const kubectl = new Kubectl(kubeconfig);

  const layout = { dir, credentials, adminKubeconfig: kubeconfig, ports: { etcd: etcdPort, etcdPeer, api } };
  const apiServerFlags = [
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    // That plugin refuses pods until the controller manager has made their service account.
    ...(options.controllerManager ? [] : ['--disable-admission-plugins=ServiceAccount']),
    ...(options.apiServerFlags ?? []),
  ];
  const daemons = [new Daemon(etcd(layout), dir)];
  const apiDaemon = new Daemon(apiServer(layout, apiServerFlags), dir);
  daemons.push(apiDaemon);
  const stopDaemons = () => Promise.all(daemons.map((daemon) => daemon.stop()));

  try {
    await kubectl.waitForApiServer();
    if (options.controllerManager) {
      const flags = options.controllerManager === true ? [] : options.controllerManager;
      daemons.push(new Daemon(controllerManager(layout, flags), dir));
      await kubectl.waitForDefaultAccount();
    }
  } catch (cause) {
    await stopDaemons();
    throw new Error(`The control plane did not start. Its logs are in ${dir}.`, { cause });
  }

  return {
    ...access,
    kubeconfig,
    kubectl,
    async kubeconfigFor(namespace, serviceAccount) {
      const file = join(dir, `${namespace}.${serviceAccount}.kubeconfig`);
      const token = await kubectl.run('create', 'token', serviceAccount, '--namespace', namespace);
      await writeKubeconfig(file, { ...access, token });
      return file;
    },
    async restartApiServer(whileDown) {
      await apiDaemon.stop();
      await whileDown?.();
      apiDaemon.start();
      await kubectl.waitForApiServer();
    },
    async stop() {
      await stopDaemons();
      await rm(dir, { recursive: true });
    },
  };
}
