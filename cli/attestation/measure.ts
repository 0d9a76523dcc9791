import { encodeInitdata, measure } from '../../egress/identity/initdata.ts';
import { chooseOne, readManifests } from '../author/read-manifests.ts';
import { emit, note, type OutputOptions } from '../output.ts';

export interface MeasureOptions extends OutputOptions {
  name?: string;
}

export async function measureHarness(file: string, options: MeasureOptions): Promise<void> {
  const { harnesses } = await readManifests(file);
  const { runtime } = chooseOne(harnesses, { file, kind: 'Harness', name: options.name }).spec;
  const measured = measure({ role: 'runtime', runtime });
  // An identity too large for a pod to carry is refused here, before anyone pins it.
  encodeInitdata(measured.initdata);
  if (runtime.platform === 'simulated' && options.output !== 'json') {
    note('The platform is simulated: nothing is protected from the host.');
  }
  emit(options, measured, measured.digest);
}
