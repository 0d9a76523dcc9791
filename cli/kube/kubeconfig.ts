import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parse, YAMLError } from 'yaml';
import * as z from 'zod';
import { codeOf, messageOf, Refusal, UsageError } from '../failure.ts';
import type { KubeOptions } from '../options.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const IN_CLUSTER = 'inClusterContext';

/** kubectl writes `null` or an empty string for what is not set. */
const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const listOf = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const named = listOf(z.looseObject({ name: z.coerce.string() }));
const fileSchema = z.object({ 'current-context': text, contexts: named, clusters: named, users: named });

/** A path is relative to the file that holds it. */
function entrySchemas(folder: string) {
  const path = text.transform((value) => value && resolve(folder, value));
  const exec = z.object({
    apiVersion: z.string(),
    command: z.string().transform((command) => (command.includes('/') ? resolve(folder, command) : command)),
    args: listOf(z.string()),
    env: listOf(z.object({ name: z.string(), value: text })),
    installHint: text,
    provideClusterInfo: z.boolean().nullish(),
    interactiveMode: z.enum(['Never', 'IfAvailable', 'Always']).nullish(),
  });
  return {
    context: z.object({ cluster: text, user: text, namespace: text }),
    cluster: z.object({
      server: text,
      'tls-server-name': text,
      'insecure-skip-tls-verify': z.boolean().nullish(),
      'certificate-authority': path,
      'certificate-authority-data': text,
      'proxy-url': text,
      extensions: listOf(z.object({ name: z.string(), extension: z.unknown().optional() })),
    }),
    // The other fields are the library's to read.
    user: z.looseObject({
      token: text,
      tokenFile: path,
      'client-certificate': path,
      'client-key': path,
      exec: exec.nullish(),
    }),
  };
}

type Schemas = ReturnType<typeof entrySchemas>;
type Kind = keyof Schemas;
type Entries = { [K in Kind]: z.output<Schemas[K]> };
type ConfigFile = z.output<typeof fileSchema> & { path: string };

/** One context, with the entries that it names. */
export interface Target {
  context: string;
  namespace: string | undefined;
  cluster: Entries['cluster'] & { server: string };
  user: Partial<Entries['user']>;
}

/**
 * Chooses as kubectl does: the first file to set the current context, or to define a name, wins.
 * The library's own merge lets the last one win, and so would act on another cluster.
 */
export async function chooseTarget(options: KubeOptions): Promise<Target> {
  const files = await readFiles(options.kubeconfig);
  const name = options.context || files.find((file) => file['current-context'])?.['current-context'];
  const isEmpty = files.every(({ contexts }) => contexts.length === 0);
  const own = isEmpty && (name ?? IN_CLUSTER) === IN_CLUSTER && (await ownPod());
  if (own) return own;
  if (!name) {
    throw new UsageError(
      'No cluster is configured. Set KUBECONFIG or pass --kubeconfig. Holders use "holdfast join LINK" instead.',
    );
  }
  const context = firstEntry(files, 'context', name);
  const cluster = firstEntry(files, 'cluster', context?.cluster);
  if (!context || !cluster?.server?.startsWith('https://'))
    throw new UsageError(`The kubeconfig has no context "${name}" with an https server.`);
  return {
    context: name,
    namespace: context.namespace,
    cluster: { ...cluster, server: cluster.server.replace(/\/$/, '') },
    user: firstEntry(files, 'user', context.user) ?? {},
  };
}

async function readFiles(explicit: string | undefined): Promise<ConfigFile[]> {
  const { KUBECONFIG } = process.env;
  const listed = KUBECONFIG ? KUBECONFIG.split(delimiter).filter(Boolean) : [join(homedir(), '.kube', 'config')];
  const files: ConfigFile[] = [];
  for (const path of explicit ? [explicit] : listed) {
    let value: unknown;
    try {
      value = parse(await readFile(path, 'utf8'), { merge: true, uniqueKeys: false, logLevel: 'error' });
    } catch (error) {
      if (codeOf(error) === 'ENOENT' && !explicit) continue;
      // The parser's message would quote the file, credentials and all.
      if (error instanceof YAMLError) throw unreadable(path, `line ${error.linePos?.[0].line} is not valid YAML`);
      throw unreadable(path, codeOf(error) ? messageOf(error) : 'it is not valid YAML');
    }
    files.push({ ...checked(fileSchema, value ?? {}, path, []), path });
  }
  return files;
}

/** Only the entries in use are checked, so that a broken one elsewhere stops nothing. */
function firstEntry<K extends Kind>(files: ConfigFile[], kind: K, name: string | undefined): Entries[K] | undefined {
  for (const file of files) {
    const [entry, twin] = file[`${kind}s`].filter((candidate) => candidate.name === name);
    if (twin) throw unreadable(file.path, `it has two ${kind}s named "${name}"`);
    if (!entry) continue;
    const schemas: { [Each in Kind]: z.ZodType<Entries[Each]> } = entrySchemas(dirname(file.path));
    return checked<Entries[K]>(schemas[kind], entry[kind] ?? {}, file.path, [kind, entry.name]);
  }
  return undefined;
}

function checked<T>(schema: z.ZodType<T>, value: unknown, path: string, at: string[]): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw unreadable(path, `${[...at, ...(issue?.path ?? [])].join('.') || 'its top level'}: ${issue?.message}`);
}

function unreadable(path: string, why: string): Refusal {
  return new Refusal(`Cannot read the kubeconfig ${path}: ${why}.`);
}

/** Inside a pod, as for a CI job, its service account stands in for a kubeconfig. */
async function ownPod(): Promise<Target | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (!host || !port) return undefined;
  const namespace = await readFile(join(SERVICE_ACCOUNT, 'namespace'), 'utf8').catch(() => undefined);
  if (!namespace) return undefined;
  const schemas = entrySchemas(SERVICE_ACCOUNT);
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  return {
    context: IN_CLUSTER,
    namespace: namespace.trim(),
    cluster: { ...schemas.cluster.parse({ 'certificate-authority': 'ca.crt' }), server },
    user: schemas.user.parse({ tokenFile: 'token' }),
  };
}
