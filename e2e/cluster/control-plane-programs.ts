import { join } from 'node:path';
import type { Credentials } from './credentials.ts';
import type { Program } from './daemon.ts';
import { toolPath, type Tool } from './tools.ts';

export const serviceRange = '10.96.0.0/16';

export interface ControlPlaneLayout {
  dir: string;
  credentials: Credentials;
  adminKubeconfig: string;
  ports: { etcd: number; etcdPeer: number; api: number };
}

/** On a small machine, Go's garbage collector otherwise takes much of the control plane's time. */
const lazyCollection = ['env', 'GOGC=400', 'GOMEMLIMIT=2GiB'];

type Flags = Record<string, string | number | boolean>;

export function program(tool: Tool, flags: Flags, extra: string[] = []): Program {
  const written = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  return { name: tool, command: [...lazyCollection, toolPath(tool), ...written, ...extra] };
}

export function etcd({ dir, ports }: ControlPlaneLayout): Program {
  return program('etcd', {
    'data-dir': join(dir, 'etcd'),
    'listen-client-urls': `http://127.0.0.1:${ports.etcd}`,
    'advertise-client-urls': `http://127.0.0.1:${ports.etcd}`,
    'listen-peer-urls': `http://127.0.0.1:${ports.etcdPeer}`,
    // As kubeadm sets it. Every second would double what an idle control plane costs.
    'experimental-watch-progress-notify-interval': '5s',
  });
}

export function apiServer({ credentials, ports }: ControlPlaneLayout, extra: string[]): Program {
  const flags = {
    'etcd-servers': `http://127.0.0.1:${ports.etcd}`,
    'secure-port': ports.api,
    'tls-cert-file': credentials.certificateFile,
    'tls-private-key-file': credentials.keyFile,
    'token-auth-file': credentials.tokenFile,
    'authorization-mode': 'Node,RBAC',
    'enable-admission-plugins': 'NodeRestriction',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': credentials.serviceAccountKeyFile,
    'service-account-signing-key-file': credentials.serviceAccountKeyFile,
    'service-cluster-ip-range': serviceRange,
    'allow-privileged': true,
  };
  return program('kube-apiserver', flags, extra);
}

export function controllerManager({ dir, credentials, adminKubeconfig }: ControlPlaneLayout, extra: string[]): Program {
  const flags = {
    kubeconfig: adminKubeconfig,
    'secure-port': 0,
    'leader-elect': false,
    'service-account-private-key-file': credentials.serviceAccountKeyFile,
    'root-ca-file': credentials.certificateFile,
    'flex-volume-plugin-dir': join(dir, 'flex'),
  };
  return program('kube-controller-manager', flags, extra);
}

export function scheduler({ adminKubeconfig }: ControlPlaneLayout): Program {
  return program('kube-scheduler', { kubeconfig: adminKubeconfig, 'secure-port': 0, 'leader-elect': false });
}
