import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import type { Cluster } from '../cluster/cluster.ts';
import type { Driver } from '../cluster/driver.ts';
import { withLock } from '../cluster/lock.ts';
import { pauseImage } from '../cluster/node-programs.ts';
import { cacheDir, checkout } from '../cluster/paths.ts';
import { step } from '../cluster/progress.ts';
import { buildah } from './buildah.ts';
import type { Build } from './builder.ts';
import { contentKey } from './content-key.ts';
import { docker } from './docker.ts';

const builders = { buildah, docker };
const lockPath = join(cacheDir, 'images');

const recipes = {
  holdfast: { dockerfile: 'Dockerfile', bundlers: [['scripts/build.ts', 'cli']] },
  'holdfast-runtime': {
    dockerfile: 'runtime-image/Dockerfile',
    bundlers: [['scripts/build.ts', 'gateway'], ['runtime-image/build.ts']],
  },
  'holdfast-demo': { dockerfile: 'e2e/images/demo.Dockerfile', bundlers: [['scripts/build.ts', 'demo']] },
};

export type ImageName = keyof typeof recipes;
export const imageNames = Object.keys(recipes) as ImageName[];

/** Each image as `repository@sha256:…`. */
export type Images = Record<ImageName, string>;

async function bundle(name: ImageName, bundled = false): Promise<Build & { key: string }> {
  for (const bundler of bundled ? [] : recipes[name].bundlers)
    await execa(process.execPath, bundler, { cwd: checkout });
  const dockerfile = join(checkout, recipes[name].dockerfile);
  const key = await contentKey(dockerfile, checkout);
  return { key, tag: `localhost/${name}:${key}`, dockerfile, context: checkout };
}

async function load(cluster: Cluster, build: Build): Promise<string> {
  const ctr = async (args: string[], input = {}) =>
    (await cluster.onNode('ctr', ['--namespace=k8s.io', ...args], input)).stdout;
  const digestOnNode = async () => /sha256:\w+/.exec(await ctr(['images', 'list', `name==${build.tag}`]))?.[0];

  if (!(await digestOnNode())) {
    await step(`Building and loading ${build.tag}`, async () => {
      const builder = builders[cluster.driver.builder];
      const inputFile = join(cacheDir, 'image.tar');
      await builder.build(build);
      await builder.archive(build.tag, inputFile, (await ctr(['content', 'list', '--quiet'])).split('\n'));
      await ctr(['images', 'import', '-'], { inputFile });
      await rm(inputFile);
    });
  }
  // With this second name, a reference by digest resolves on the node and nothing is pulled.
  const reference = build.tag.replace(/:\w+$/, `@${await digestOnNode()}`);
  if (!(await ctr(['images', 'list', '--quiet', `name==${reference}`])))
    await ctr(['images', 'tag', build.tag, reference]);
  return reference;
}

/** Brings the node's images up to date with the checkout, or with `bundled` with what `make build` has just made. */
export async function loadImages<Name extends ImageName>(
  cluster: Cluster,
  names: Name[],
  { bundled = false } = {},
): Promise<Pick<Images, Name>> {
  return withLock(lockPath, async () => {
    if (cluster.driver.builder === 'buildah') {
      const dockerfile = join(checkout, 'e2e/images/pause.Dockerfile');
      await load(cluster, { tag: pauseImage, dockerfile, context: '/usr/bin' });
    }
    const images = {} as Pick<Images, Name>;
    for (const name of names) images[name] = await load(cluster, await bundle(name, bundled));
    return images;
  });
}

/** Has the processes that this one starts use these images, instead of bundling again to find them. */
export function shareImages(images: Images): void {
  process.env.HOLDFAST_TEST_IMAGES = JSON.stringify(images);
}

export async function currentImages(cluster: Cluster): Promise<Images> {
  const shared = process.env.HOLDFAST_TEST_IMAGES;
  return shared ? (JSON.parse(shared) as Images) : loadImages(cluster, imageNames);
}

export async function pushImages(driver: Driver, registry: string): Promise<Images> {
  return withLock(lockPath, async () => {
    const builder = builders[driver.builder];
    const images = {} as Images;
    for (const name of imageNames) {
      const build = await bundle(name);
      const repository = `${registry}/${name}`;
      images[name] = await step(`Building and pushing ${repository}`, async () => {
        await builder.build(build);
        return `${repository}@${await builder.push(build.tag, `${repository}:${build.key}`)}`;
      });
    }
    return images;
  });
}
