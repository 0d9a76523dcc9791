import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify as toToml } from 'smol-toml';
import { program, type ControlPlaneLayout } from './control-plane-programs.ts';
import { nodeName } from './credentials.ts';
import type { Program } from './daemon.ts';
import { toolPath } from './tools.ts';

export const nodeAddress = '10.244.0.1';
export const pauseImage = 'localhost/holdfast-pause:local';
const podRange = '10.244.0.0/16';

function configFile(dir: string, name: string, content: string | object): string {
  const file = join(dir, 'config', name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}

export function containerd({ dir }: ControlPlaneLayout): Program {
  const network = configFile(dir, 'cni/bridge.conflist', {
    cniVersion: '0.4.0',
    name: 'pods',
    plugins: [
      {
        type: 'bridge',
        bridge: 'cni0',
        hairpinMode: true,
        ipam: { type: 'host-local', subnet: podRange, gateway: nodeAddress, routes: [{ dst: '0.0.0.0/0' }] },
      },
    ],
  });
  const runc = { runtime_type: 'io.containerd.runc.v2', options: { BinaryName: toolPath('runc') } };
  const config = toToml({
    version: 2,
    disabled_plugins: ['io.containerd.internal.v1.opt'],
    plugins: {
      'io.containerd.grpc.v1.cri': {
        sandbox_image: pauseImage,
        // Root in a container may lack CAP_SYS_RESOURCE.
        restrict_oom_score_adj: true,
        disable_apparmor: true,
        cni: { bin_dir: '/usr/lib/cni', conf_dir: dirname(network) },
        containerd: { default_runtime_name: 'runc', runtimes: { runc } },
      },
    },
  });
  return { name: 'containerd', command: ['containerd', '--config', configFile(dir, 'containerd.toml', config)] };
}

export function kubelet({ dir, credentials }: ControlPlaneLayout, kubeconfig: string): Program {
  const config = configFile(dir, 'kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: { anonymous: { enabled: false }, x509: { clientCAFile: credentials.certificateFile } },
    authorization: { mode: 'AlwaysAllow' },
    tlsCertFile: credentials.certificateFile,
    tlsPrivateKeyFile: credentials.keyFile,
    containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
    clusterDNS: [nodeAddress],
    clusterDomain: 'cluster.local',
    resolvConf: '',
    cgroupDriver: 'cgroupfs',
    failCgroupV1: false,
    failSwapOn: false,
    protectKernelDefaults: true,
    makeIPTablesUtilChains: false,
    oomScoreAdj: 0,
    maxOpenFiles: 20_000,
    maxPods: 250,
    volumePluginDir: join(dir, 'flex'),
    // The disk is the whole machine's, and a collected image cannot be pulled again.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '0%', 'nodefs.available': '0%', 'imagefs.available': '0%' },
    localStorageCapacityIsolation: false,
    crashLoopBackOff: { maxContainerRestartPeriod: '2s' },
    featureGates: { KubeletCrashLoopBackOffMax: true },
  });
  return program('kubelet', { config, kubeconfig, 'hostname-override': nodeName, 'node-ip': nodeAddress });
}

export function kubeProxy({ dir, adminKubeconfig }: ControlPlaneLayout): Program {
  const config = configFile(dir, 'kube-proxy.json', {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: adminKubeconfig },
    mode: 'nftables',
    clusterCIDR: podRange,
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
    oomScoreAdj: 0,
  });
  return program('kube-proxy', { config, 'hostname-override': nodeName });
}

export function coreDns({ dir, adminKubeconfig }: ControlPlaneLayout): Program {
  const corefile = `.:53 {
    bind ${nodeAddress}
    errors
    kubernetes cluster.local {
      kubeconfig ${adminKubeconfig} holdfast-local
      ttl 1
    }
  }\n`;
  return program('coredns', { conf: configFile(dir, 'Corefile', corefile) });
}
