import { execa } from 'execa';
import { step } from './progress.ts';
import { findOnPath } from './tools.ts';

export function canInstallDebianPackages(): boolean {
  return process.getuid?.() === 0 && findOnPath('apt-get') !== undefined;
}

export async function installDebianPackages(packages: string[]): Promise<void> {
  const format = '${Package} ${db:Status-Status}\n';
  const { stdout } = await execa({ reject: false, lines: true })`dpkg-query --show --showformat ${format} ${packages}`;
  const missing = packages.filter((name) => !stdout.includes(`${name} installed`));
  if (missing.length === 0) return;

  await step(`Installing Debian packages: ${missing.join(' ')}`, async () => {
    const apt = execa({ env: { DEBIAN_FRONTEND: 'noninteractive' } });
    await apt`apt-get update`;
    // With an empty /run, install scripts find no service manager and so start no daemon.
    const withoutServices = 'mount -t tmpfs tmpfs /run && exec apt-get install --yes --no-install-recommends "$@"';
    await apt`apt-get install --yes --no-install-recommends --download-only ${missing}`;
    await apt`unshare --mount sh -c ${withoutServices} sh ${missing}`;
  });
}
