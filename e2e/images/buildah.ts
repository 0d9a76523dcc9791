import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { z } from 'zod';
import { installDebianPackages } from '../cluster/debian.ts';
import { cacheDir } from '../cluster/paths.ts';
import { step } from '../cluster/progress.ts';
import { findOnPath } from '../cluster/tools.ts';
import type { Builder } from './builder.ts';

const dir = join(cacheDir, 'images');
const layout = join(dir, 'oci');
const base = `localhost/holdfast-base:bookworm-node-${process.versions.node}`;
const trustStore = '/etc/ssl/certs/ca-certificates.crt';

const descriptor = z.looseObject({ digest: z.string(), annotations: z.record(z.string(), z.string()).optional() });
const indexSchema = z.object({ manifests: z.array(descriptor) });
const manifestSchema = z.object({ config: descriptor, layers: z.array(descriptor) });

/** Overlay storage mounts things, so each call has a mount namespace of its own. */
async function run(...args: string[]): Promise<string> {
  const storage = ['--root', join(dir, 'storage'), '--runroot', join(dir, 'run'), '--storage-driver=overlay'];
  return (await execa`unshare --mount buildah ${storage} ${args}`).stdout;
}

async function exists(tag: string): Promise<boolean> {
  return (await run('images', '--format={{.Name}}:{{.Tag}}')).split('\n').includes(tag);
}

/** Stands in for node:24-bookworm-slim, so that no image registry is needed. */
async function buildBase(): Promise<void> {
  const root = join(dir, 'base');
  await rm(root, { recursive: true, force: true });
  await execa`unshare --mount debootstrap --variant=minbase bookworm ${root}`;
  for (const path of ['var/cache/apt', 'var/lib/apt/lists', 'usr/share/doc', 'usr/share/man', 'usr/share/locale']) {
    await execa`find ${join(root, path)} -type f -delete`;
  }
  await cp(process.execPath, join(root, 'usr/local/bin/node'));
  const npm = join(await realpath(findOnPath('npm') ?? 'npm'), '../..');
  await cp(npm, join(root, 'usr/local/lib/node_modules/npm'), { recursive: true, dereference: true });
  await symlink('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));

  const container = await run('from', 'scratch');
  await run('add', container, root, '/');
  await run('config', '--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', container);
  await run('commit', '--rm', container, base);
  await rm(root, { recursive: true });
}

const blobPath = ({ digest }: { digest: string }) => join('blobs', digest.replace(':', '/'));

async function readFromLayout<T>(path: string, schema: z.ZodType<T>): Promise<T> {
  return schema.parse(JSON.parse(await readFile(join(layout, path), 'utf8')));
}

async function exported(tag: string) {
  if (!existsSync(join(layout, 'index.json'))) return undefined;
  const { manifests } = await readFromLayout('index.json', indexSchema);
  return manifests.find(({ annotations }) => annotations?.['org.opencontainers.image.ref.name'] === tag);
}

export const buildah: Builder = {
  async build({ tag, dockerfile, context }) {
    await installDebianPackages(['buildah', 'debootstrap', 'ca-certificates']);
    await mkdir(dir, { recursive: true });
    if (await exists(tag)) return;
    if (!(await exists(base))) await step('Making the base image from Debian (once for each machine)', buildBase);
    // npm, while it runs in a build, trusts the authorities that the machine trusts.
    const npmrc = join(dir, 'npmrc');
    await writeFile(npmrc, 'cafile=/run/authorities.crt\n');
    await run(
      ...['bud', '--layers', '--pull-never', '--isolation=chroot', `--build-arg=BASE=${base}`],
      ...[`--volume=${trustStore}:/run/authorities.crt:ro`, `--volume=${npmrc}:/root/.npmrc:ro`],
      ...['--tag', tag, '--file', dockerfile, context],
    );
  },

  async archive(tag, file, present) {
    // Uncompressed, a layer keeps its digest, so that neither the export nor the import repeats it.
    if (!(await exported(tag))) await run('push', '--disable-compression', tag, `oci:${layout}:${tag}`);
    const manifest = descriptor.parse(await exported(tag));
    const { config, layers } = await readFromLayout(blobPath(manifest), manifestSchema);
    const blobs = [manifest, config, ...layers.filter(({ digest }) => !present.includes(digest))].map(blobPath);

    const staging = join(dir, 'staging');
    await mkdir(staging, { recursive: true });
    const named = { ...manifest, annotations: { 'io.containerd.image.name': tag } };
    await writeFile(join(staging, 'index.json'), JSON.stringify({ schemaVersion: 2, manifests: [named] }));
    await execa`tar --create --file ${file} -C ${staging} index.json -C ${layout} oci-layout ${[...new Set(blobs)]}`;
  },

  async push(tag, destination) {
    const digestFile = join(dir, 'pushed-digest');
    const plainHttp = /^(localhost|127\.0\.0\.1):/.test(destination) ? ['--tls-verify=false'] : [];
    await run('push', ...plainHttp, '--digestfile', digestFile, tag, `docker://${destination}`);
    return readFile(digestFile, 'utf8');
  },
};
