import { readYaml, writeYaml } from '../../crds/yaml-text.ts';
import { readTextFile } from '../author/text-file.ts';
import { UsageError } from '../failure.ts';
import type { WalletOptions } from '../options.ts';
import { note, printDocument, printJson } from '../output.ts';
import { Wallet } from '../wallet/wallet.ts';
import { frontFileSchema } from './front-file.ts';
import { frontManifest } from './manifest.ts';

export interface ManifestCommandOptions extends WalletOptions {
  namespace?: string;
  sign?: boolean;
  serial?: number;
}

export async function printManifest(path: string, options: ManifestCommandOptions): Promise<void> {
  const { namespace, sign, serial = Math.floor(Date.now() / 1000) } = options;
  if (options.serial !== undefined && !sign) throw new UsageError('--serial belongs to a signature. Add --sign.');
  const file = readYaml(await readTextFile(path), path).parse(frontFileSchema);
  const publisher = sign ? { key: (await Wallet.open(options)).key, serial } : undefined;
  const manifest = await frontManifest(file, { namespace, publisher });

  if (options.output === 'json') printJson(manifest);
  else printDocument(`# identity: ${manifest.identity}\n${manifest.objects.map(writeYaml).join('---\n')}`);
  note(`${file.name}: ${manifest.url} has the identity ${manifest.identity}`);
  if (publisher) note(`Signed by ${publisher.key.publicKey} with the serial ${serial}.`);
  if (file.platform === 'simulated') note('The platform is simulated: nothing is protected from the host.');
  if (!file.upstream.container) note(`${file.upstream.url} is outside the VM, and can read every request.`);
}
