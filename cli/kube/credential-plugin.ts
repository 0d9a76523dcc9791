import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { codeOf, messageOf, Refusal } from '../failure.ts';
import type { Target } from './kubeconfig.ts';

type Exec = NonNullable<Target['user']['exec']>;

const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';

const credentialSchema = z
  .object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  })
  .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData));
export type Credential = z.infer<typeof credentialSchema>;

/** A kubeconfig's `exec` program. The library gives it no terminal, so one that asks anything would hang. */
export class CredentialPlugin {
  /** A command may connect several times, and must not make a person sign in for each. */
  static readonly #known = new Map<string, CredentialPlugin>();

  readonly #exec: Exec;
  readonly #cluster: Target['cluster'];
  #current: Promise<Credential> | undefined;
  /** Set only while no run is under way. */
  #expiresAt: number | undefined;

  private constructor(exec: Exec, cluster: Target['cluster']) {
    this.#exec = exec;
    this.#cluster = cluster;
  }

  static for(exec: Exec, cluster: Target['cluster']): CredentialPlugin {
    const key = JSON.stringify([exec, cluster]);
    const plugin = this.#known.get(key) ?? new CredentialPlugin(exec, cluster);
    this.#known.set(key, plugin);
    return plugin;
  }

  /** Callers at the same time share one run. */
  credential(): Promise<Credential> {
    if (this.#expiresAt !== undefined && this.#expiresAt <= Date.now()) this.forget();
    return (this.#current ??= this.#run().then(
      (credential) => {
        this.#expiresAt = Date.parse(credential.expirationTimestamp ?? '') || Infinity;
        return credential;
      },
      (error: unknown) => {
        this.#current = undefined;
        throw error;
      },
    ));
  }

  forget(): void {
    if (this.#expiresAt !== undefined) this.#current = this.#expiresAt = undefined;
  }

  async #run(): Promise<Credential> {
    const { apiVersion, command, args, env, interactiveMode, provideClusterInfo, installHint = '' } = this.#exec;
    const failure = (what: string) => new Refusal(`The kubeconfig's credential plugin ${command} ${what}`.trim());
    const interactive = interactiveMode !== 'Never' && process.stdin.isTTY === true;
    if (interactiveMode === 'Always' && !interactive) throw failure('needs a terminal. Run this command in one.');

    const spec = { interactive, cluster: provideClusterInfo ? await describe(this.#cluster) : undefined };
    const child = spawn(command, args, {
      env: {
        ...process.env,
        ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
      },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error: unknown) => {
      throw failure(
        codeOf(error) === 'ENOENT' ? `is not installed. ${installHint}` : `cannot run: ${messageOf(error)}`,
      );
    });
    if (child.exitCode !== 0) throw failure(`failed (${child.signalCode ?? `exit code ${child.exitCode}`}).`);
    try {
      return z.object({ apiVersion: z.literal(apiVersion), status: credentialSchema }).parse(JSON.parse(output)).status;
    } catch {
      // The parser's message could quote a token.
      throw failure(`printed no ${apiVersion} ExecCredential with a token or a certificate and key.`);
    }
  }
}

async function describe({ 'certificate-authority': caFile, extensions, ...cluster }: Target['cluster']) {
  return {
    ...cluster,
    ...(caFile && { 'certificate-authority-data': await readFile(caFile, 'base64') }),
    config: extensions.find(({ name }) => name === CLUSTER_EXTENSION)?.extension,
  };
}
