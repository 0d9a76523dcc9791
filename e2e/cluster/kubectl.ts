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
    // Go's garbage collector would take a quarter of each short command's time.
    const env = { KUBECACHEDIR: `${this.kubeconfig}.cache`, GOGC: 'off', GOMEMLIMIT: '256MiB' };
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
    // The server refuses unknown fields all the same, and fetching the schemas would double the time.
    const flags = ['--server-side', '--force-conflicts', '--validate=false', '--filename=-'];
    await this.spawn('kubectl', ['apply', ...flags], { input });
  }

  async patch(resource: string, patch: object, ...flags: string[]): Promise<void> {
    await this.run('patch', resource, '--type=merge', '--patch', JSON.stringify(patch), ...flags);
  }

  async helm(...args: string[]): Promise<string> {
    return (await this.spawn('helm', args)).stdout;
  }

  /** The controller manager makes it, and pods are refused until then. */
  async waitForDefaultAccount(): Promise<void> {
    await this.run('wait', '--for=create', 'serviceaccount/default', '--timeout=120s');
  }

  async waitForApiServer(): Promise<void> {
    await waitFor('the API server', () => this.run('get', '--raw=/readyz', '--request-timeout=5s'));
  }
}
