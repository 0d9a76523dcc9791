import { execa } from 'execa';
import { toolPath } from './tools.ts';
import { waitFor } from './wait.ts';

/** kubectl and helm, bound to one cluster and, if given, one namespace. */
export class Kubectl {
  readonly kubeconfig: string;
  readonly flags: string[];

  constructor(kubeconfig: string, namespace?: string) {
    this.kubeconfig = kubeconfig;
    this.flags = ['--kubeconfig', kubeconfig, ...(namespace ? ['--namespace', namespace] : [])];
  }

  spawn(tool: 'kubectl' | 'helm', args: string[], options: { input?: string } = {}) {
    const env = { KUBECACHEDIR: `${this.kubeconfig}.cache` };
    return execa(toolPath(tool), [...this.flags, ...args], { env, ...options });
  }

  async run(...args: string[]): Promise<string> {
    return (await this.spawn('kubectl', args)).stdout;
  }

  async get<T>(...args: string[]): Promise<T> {
    return JSON.parse(await this.run('get', '--output=json', ...args)) as T;
  }

  /** Takes objects, or YAML text. */
  async apply(manifests: object[] | string): Promise<void> {
    const input =
      typeof manifests === 'string' ? manifests : JSON.stringify({ apiVersion: 'v1', kind: 'List', items: manifests });
    await this.spawn('kubectl', ['apply', '--server-side', '--force-conflicts', '--filename=-'], { input });
  }

  async patch(resource: string, patch: object, ...flags: string[]): Promise<void> {
    await this.run('patch', resource, '--type=merge', '--patch', JSON.stringify(patch), ...flags);
  }

  async helm(...args: string[]): Promise<string> {
    return (await this.spawn('helm', args)).stdout;
  }

  async waitForApiServer(): Promise<void> {
    await waitFor('the API server', () => this.run('get', '--raw=/readyz', '--request-timeout=5s'));
  }
}
