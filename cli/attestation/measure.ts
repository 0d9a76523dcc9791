import { encodeInitdata, measure } from '../../egress/identity/initdata.ts';
import { readManifests } from '../author/read-manifests.ts';
import { Refusal, UsageError } from '../failure.ts';
import { emit, note, type OutputOptions } from '../output.ts';

export interface MeasureOptions extends OutputOptions {
  name?: string;
}

export async function measureHarness(file: string, options: MeasureOptions): Promise<void> {
  const { harnesses } = await readManifests(file);
  const [harness, another] = harnesses.filter(({ metadata }) => (options.name ?? metadata.name) === metadata.name);
  if (!harness) throw new Refusal(`${file} holds no Harness${options.name ? ` named ${options.name}` : ''}.`);
  if (another) throw new UsageError(`${file} holds more than one Harness. Choose one with --name.`);

  const { runtime } = harness.spec;
  const measured = measure({ role: 'runtime', runtime });
  // An identity too large for a pod to carry is refused here, before anyone pins it.
  encodeInitdata(measured.initdata);
  if (runtime.platform === 'simulated' && options.output !== 'json') {
    note('The platform is simulated: nothing is protected from the host.');
  }
  emit(options, measured, measured.digest);
}
