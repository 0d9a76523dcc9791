import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { checkout, kubeconfigFile } from '../cluster/paths.ts';

/** Which copy of Holdfast people use. */
export interface Installation {
  /** The folder that holds bin/holdfast and charts/. The default is the checkout. */
  packageRoot?: string;
  env?: Record<string, string>;
}

/** Someone at a terminal with a wallet of their own: a holder, or a publisher. They use the real executable. */
export class Person {
  readonly name: string;
  /** Their working directory, which holds the wallet. */
  readonly dir: string;
  readonly wallet: string;
  publicKey = '';
  kubeconfig = kubeconfigFile;
  readonly #installation: Installation;

  private constructor(name: string, dir: string, installation: Installation) {
    this.#installation = installation;
    this.name = name;
    this.dir = dir;
    this.wallet = join(dir, 'wallet.json');
  }

  static async create(name: string, parentDir: string, installation: Installation = {}): Promise<Person> {
    const person = new Person(name, join(parentDir, name), installation);
    await mkdir(person.dir, { recursive: true });
    person.publicKey = (await person.json<{ publicKey: string }>('wallet', 'init')).publicKey;
    return person;
  }

  /** Starts `holdfast`. The result has the exit code and both outputs, and a refusal does not throw. */
  attempt(...args: string[]) {
    const { packageRoot = checkout } = this.#installation;
    const env = { ...this.#installation.env, KUBECONFIG: this.kubeconfig, HOLDFAST_WALLET: this.wallet };
    return execa(join(packageRoot, 'bin/holdfast'), args, { cwd: this.dir, env, stdin: 'ignore', reject: false });
  }

  async run(...args: string[]): Promise<string> {
    const result = await this.attempt(...args);
    if (result.failed) throw new Error(`As ${this.name}: ${result.message}`);
    return result.stdout;
  }

  async json<T>(...args: string[]): Promise<T> {
    return JSON.parse(await this.run(...args, '-o', 'json')) as T;
  }

  /** Writes a file into their directory, and returns its path. */
  async write(name: string, text: string): Promise<string> {
    await writeFile(join(this.dir, name), text);
    return join(this.dir, name);
  }

  /** Saves the manifest under `name`, signs it there, and returns the signed text. */
  async sign(name: string, manifest: string, ...flags: string[]): Promise<string> {
    const file = await this.write(name, manifest);
    await this.run('sign', file, ...flags);
    return readFile(file, 'utf8');
  }

  /** Copies an agent's folder out of the pod, and returns where it is. */
  async pull(agent: string): Promise<string> {
    const folder = join(this.dir, `${agent}-${Date.now()}`);
    await this.run('agent', 'pull', agent, folder);
    return folder;
  }
}
