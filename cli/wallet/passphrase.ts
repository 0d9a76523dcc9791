import { Refusal } from '../failure.ts';
import { readSecret } from '../prompt.ts';
import { protectionFrom, type Protection } from './wallet-file.ts';

const MIN_LENGTH = 8;

export async function askPassphrase(path: string, salt: string): Promise<Protection> {
  const given = process.env.HOLDFAST_PASSPHRASE;
  return protectionFrom(given ?? (await readSecret(`Passphrase for ${path}: `, 'HOLDFAST_PASSPHRASE')), salt);
}

export async function choosePassphrase(variable: string): Promise<Protection> {
  const given = process.env[variable];
  const passphrase = given ?? (await readSecret('New passphrase: ', variable));
  if (passphrase.length < MIN_LENGTH) throw new Refusal(`A passphrase needs at least ${MIN_LENGTH} characters.`);
  if (given === undefined && passphrase !== (await readSecret('The same again: ', variable))) {
    throw new Refusal('The two passphrases differ. Nothing was changed.');
  }
  return protectionFrom(passphrase);
}
