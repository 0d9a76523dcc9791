import { readdirSync, readFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { dirname, join } from 'node:path';

export interface PackageInfo {
  name: string;
  version: string;
  license: string;
  licenseText: string;
}

/** Takes the paths of a bundle's inputs. */
export function packageDirectories(inputs: string[]): string[] {
  return [...new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []))];
}

/** For packages that come prebuilt, with their dependencies inside and no list of inputs. */
export function withDependencies(directories: string[]): string[] {
  const found = new Set(directories);
  for (const directory of found) {
    const manifest = join(directory, 'package.json');
    const { dependencies = {} } = JSON.parse(readFileSync(manifest, 'utf8')) as { dependencies?: object };
    for (const name of Object.keys(dependencies).filter((name) => !name.startsWith('@types/'))) {
      found.add(dirname(findPackageJSON(name, manifest) ?? name));
    }
  }
  return [...found];
}

export function readPackage(directory: string): PackageInfo {
  const read = (file: string) => readFileSync(join(directory, file), 'utf8');
  const { name, version, license } = JSON.parse(read('package.json')) as PackageInfo;
  const licenseFiles = readdirSync(directory).filter((file) => /^(licen[cs]e|notice|third.party)/i.test(file));
  return { name, version, license, licenseText: licenseFiles.sort().map(read).join('\n').trim() };
}

/** Each licence text once, under the packages that share it. */
export function thirdPartyNotices(packages: PackageInfo[]): string {
  const sections = [...Map.groupBy(packages, ({ licenseText }) => licenseText)].map(([text, group]) => {
    const names = new Set(group.map(({ name, version, license }) => `${name} ${version} (${license})`));
    return `${[...names].sort().join('\n')}\n\n${text}\n`;
  });
  return ['The bundles in this directory contain these packages.\n', ...sections.sort()].join(
    `\n${'-'.repeat(80)}\n\n`,
  );
}
