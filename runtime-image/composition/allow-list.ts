// Every plugin that a worker can load. The build compiles these in, and a worker has no way to import another.
import { inSandbox, sandboxPaths, sessionsDirectory } from '../../gateway/api/folder-layout.ts';
import { interfaceHost } from '../../gateway/api/interface.ts';
import type { WorkerKind } from '../../gateway/api/worker.ts';
import { modelSelection, modelUrl } from './model-route.ts';

export interface Row {
  id: string;
  /** A package, or `holdfast/<file>` for one of ours in plugins/. */
  name: string;
  config?: Record<string, unknown>;
}

export type Composition = Record<WorkerKind, Row[]>;

function dsh(id: string, config?: Row['config'], packageName = id): Row {
  return { id, name: `@deepseek-ai/dsh-${packageName}`, ...(config && { config }) };
}

function ours(id: string, config?: Row['config']): Row {
  return { id, name: `holdfast/${id}`, ...(config && { config }) };
}

// Plain lines, so that a log can be followed while it grows.
const sessionLogs = { root: inSandbox(sessionsDirectory), compression: 'none' };

const core: Row[] = [
  dsh('llm'),
  dsh('session'),
  dsh('agent'),
  dsh('agent-default-model', modelSelection),
  dsh('llm-retry'),
  dsh('subprocess', undefined, 'subprocess-local'),
  dsh('fs-local'),
  dsh('fs-observation-policy'),
  dsh('skill'),
  dsh('token-meter'),
  dsh('compaction-basic'),
  dsh('timeout-policy', undefined, 'tool-call-timeout-policy'),
  dsh('tools'),
  dsh('system-prompt', { includeHarnessIdentity: false, persona: '{{persona}}' }),
  dsh('agent-loop', { agents: [] }),
  ours('model', { baseURL: modelUrl }),
  ours('persona'),
  ours('signed-skills'),
  ours('policy'),
  ours('result-scan'),
];

// A preset is what the model can do. A worker serves one, so its rows stand in the tree with the rest.
const routinePreset: Row[] = [
  dsh('tool-fs'),
  dsh('tool-fs-search', { sampleOverCapGlobResults: false }),
  dsh('tool-skill'),
  ours('peer-tools'),
];

const chatPreset: Row[] = [
  ...routinePreset,
  dsh('bash-local', { timeoutMs: 120_000 }),
  dsh('shell-env'),
  dsh('tool-bash', { enableRunInBackground: false }),
  dsh('user-questions'),
  dsh('tool-ask-user'),
  dsh('subagent'),
  dsh('subagent-spawn-in-process', { providerName: 'spawn' }),
  dsh('tool-subagent', { provider: 'spawn', enableRunInBackground: false, maxDepth: 2 }),
  ours('agents-tool'),
];

const browserPlugins = `runtime locale ui-theme ui-layout ui-renderer ui-sidebar ui-settings ui-conversation ui-tool
  ui-workspace ui-input-trigger ui-skill ui-subagent ui-user-questions ui-trajectory`;

const webInterface: Row[] = [
  ours('recent-sessions', sessionLogs),
  dsh('session-checkpoint-policy'),
  dsh('session-title', { fallbackMaxWords: 8, fallbackMaxBytes: 60, maxTitleBytes: 200 }),
  dsh('session-query-sqlite', { path: ':memory:', openAt: 'first-search' }),
  dsh('session-projection'),
  dsh('session-stats'),
  dsh('storage'),
  dsh('storage-json', { root: `${sandboxPaths.scratch}/.interface` }),
  dsh('storage-domain', { backend: 'json' }),
  dsh('workspace'),
  dsh('typert', undefined, 'typert-registry'),
  dsh('typert-gateway', undefined, 'api-gateway'),
  dsh('api-remotes'),
  dsh('api-gateway', { nativeOpen: false }, 'host-apiproxy'),
  // The address is never used: the build points the server at the interface's socket.
  dsh('webserver', { host: '127.0.0.1', port: 0 }, 'host-webserver'),
  dsh('frontend', { distIndex: `${sandboxPaths.worker}/interface/index.html` }, 'host-frontend-static'),
  dsh('modules', undefined, 'client-modules'),
  dsh('connection', { trustedHosts: [interfaceHost] }, 'client-connection'),
  ...browserPlugins.split(/\s+/).map((id) => dsh(id, undefined, `client-${id}`)),
  ours('text-only'),
  ours('page'),
  ours('file-view'),
  ours('sidebar'),
];

export const composition: Composition = {
  routine: [...core, dsh('session-persistence-jsonl', sessionLogs), ...routinePreset],
  chat: [...core, ...chatPreset, ...webInterface],
};
