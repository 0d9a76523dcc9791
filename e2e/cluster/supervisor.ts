// The main process inside the cluster's namespaces. When it ends, so do they, with every pod and mount.
import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { join } from 'node:path';
import { apiServer, controllerManager, etcd, scheduler } from './control-plane-programs.ts';
import { createCredentials, writeKubeconfig } from './credentials.ts';
import { Daemon, type Program } from './daemon.ts';
import { Kubectl } from './kubectl.ts';
import { passConnections } from './loopback.ts';
import { containerd, coreDns, kubelet, kubeProxy, nodeAddress } from './node-programs.ts';
import { clusterDir as dir, kubeconfigFile } from './paths.ts';

const ports = { etcd: 2379, etcdPeer: 2380, api: 6443 };

// This socket was opened on the machine's loopback, and stays there. It is the only way in.
const [, door] = (await once(process, 'message')) as [unknown, Server];
process.disconnect?.();
passConnections(door, { host: '127.0.0.1', port: ports.api });
const doorUrl = `https://127.0.0.1:${(door.address() as AddressInfo).port}`;

const credentials = await createCredentials(join(dir, 'credentials'), [nodeAddress, '10.96.0.1']);
const { certificate, certificateFile, keyFile, adminToken, kubeletToken } = credentials;
const adminKubeconfig = join(dir, 'credentials/admin.kubeconfig');
const kubeletKubeconfig = join(dir, 'credentials/kubelet.kubeconfig');
const server = `https://127.0.0.1:${ports.api}`;
await writeKubeconfig(adminKubeconfig, { server, certificate, token: adminToken });
await writeKubeconfig(kubeletKubeconfig, { server, certificate, token: kubeletToken });
await writeKubeconfig(kubeconfigFile, { server: doorUrl, certificate, token: adminToken });

const layout = { dir, credentials, adminKubeconfig, ports };
const start = (program: Program) => new Daemon(program, join(dir, 'logs'));
start(etcd(layout));
start(containerd(layout));
start(
  apiServer(layout, [
    `--advertise-address=${nodeAddress}`,
    `--kubelet-client-certificate=${certificateFile}`,
    `--kubelet-client-key=${keyFile}`,
    `--kubelet-certificate-authority=${certificateFile}`,
    '--kubelet-preferred-address-types=InternalIP',
  ]),
);
await new Kubectl(adminKubeconfig).waitForApiServer();
start(controllerManager(layout, ['--kube-api-qps=200', '--kube-api-burst=400']));
start(scheduler(layout));
start(kubelet(layout, kubeletKubeconfig));
start(kubeProxy(layout));
start(coreDns(layout));
start({
  name: 'provisioner',
  command: [process.execPath, join(import.meta.dirname, 'provisioner.ts'), adminKubeconfig],
});
