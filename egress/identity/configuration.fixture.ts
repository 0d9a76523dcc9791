import { configurationSchema } from './configuration.ts';

export const image = (name: string, digit = 'a') => `registry.example/${name}@sha256:${digit.repeat(64)}`;
export const someKey = `ed25519:${'A'.repeat(43)}`;
export const snpGuest = { snp: { measurement: 'b'.repeat(96) } };

export function runtimeConfiguration(overrides: object = {}): any {
  const model = { url: 'https://model.ai:8443/v1', name: 'qwen3-32b', peer: { publisher: someKey } };
  const runtime = { image: image('holdfast-runtime'), platform: 'simulated', model, ...overrides };
  return configurationSchema.parse({ role: 'runtime', runtime });
}

export function frontConfiguration(overrides: object = {}): any {
  const front = {
    name: 'qwen',
    image: image('holdfast'),
    platform: 'simulated',
    upstream: { url: 'http://127.0.0.1:8000/v1' },
    callers: { publisher: someKey },
    ...overrides,
  };
  return configurationSchema.parse({ role: 'model', front });
}
