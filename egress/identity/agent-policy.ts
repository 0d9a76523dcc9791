import { podShapeOf } from './pod-shape.ts';
import type { Configuration } from './configuration.ts';
import { inertJson } from './inert-json.ts';

export function agentPolicyOf(configuration: Configuration): string {
  return `package agent_policy\n\npod := ${inertJson(podShapeOf(configuration))}\n`;
}
