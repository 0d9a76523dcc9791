import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf, Refusal } from '../failure.ts';
import type { KubeOptions } from '../options.ts';
import { CredentialPlugin } from './credential-plugin.ts';
import { chooseTarget, type Target } from './kubeconfig.ts';
import { proxyFromEnvironment } from './proxy.ts';

/** A request's own deadline does not end the wait for a proxy's tunnel. */
const TUNNEL_TIMEOUT_MS = 30_000;

/** Where kubectl would send a request, and with which credentials. */
export class Access {
  readonly target: Target;
  readonly proxy: string | undefined;
  readonly plugin: CredentialPlugin | undefined;

  private constructor(target: Target) {
    const { cluster, user } = target;
    this.target = target;
    this.proxy = cluster['proxy-url'] ?? proxyFromEnvironment(cluster.server, process.env);
    const fixed =
      user.token || user.tokenFile || user.username || user['client-certificate'] || user['client-certificate-data'];
    this.plugin = user.exec && !fixed ? CredentialPlugin.for(user.exec, cluster) : undefined;
  }

  static async choose(options: KubeOptions): Promise<Access> {
    return new Access(await chooseTarget(options));
  }

  async requestOptions(): Promise<RequestOptions> {
    const { context: name, cluster, user } = this.target;
    // A new one each time: it keeps the first client certificate that it sees, and a plugin's expire.
    const config = new KubeConfig();
    config.loadFromOptions({
      clusters: newClusters([{ name, cluster: { ...cluster, 'proxy-url': this.proxy } }]),
      users: newUsers([{ name, user: { ...user, exec: undefined, ...(await this.#changingCredentials()) } }]),
      contexts: [{ name, cluster: name, user: name }],
      currentContext: name,
    });
    const options: RequestOptions = { timeout: TUNNEL_TIMEOUT_MS };
    await config.applyToHTTPSOptions(options);
    return options;
  }

  /** As fields of a kubeconfig's user. */
  async #changingCredentials(): Promise<object> {
    if (this.plugin) {
      const { token, clientCertificateData, clientKeyData } = await this.plugin.credential();
      const encode = (pem?: string | null) => pem && Buffer.from(pem).toString('base64');
      return {
        token,
        'client-certificate-data': encode(clientCertificateData),
        'client-key-data': encode(clientKeyData),
      };
    }
    const { token, tokenFile } = this.target.user;
    if (!tokenFile) return {};
    try {
      return { token: (await readFile(tokenFile, 'utf8')).trim() || token };
    } catch (error) {
      if (token) return {};
      throw new Refusal(`Cannot read the kubeconfig's tokenFile: ${messageOf(error)}`);
    }
  }
}
