// The few lines of dsh that configuration cannot reach. They are replaced in the bundle only, and the build fails if
// one is no longer there.
import { join } from 'node:path';
import { sandboxPaths } from '../../gateway/api/folder-layout.ts';
import { dshVersion } from '../composition/assertions.ts';

interface Patch {
  find: string;
  replace: string;
  /** A function of ours that the replacement calls, and its file in worker/. */
  uses?: [name: string, file: string];
}

const readingWhole: Patch = {
  find: 'await readFile(',
  replace: 'await readWhole(',
  uses: ['readWhole', 'read-whole.ts'],
};

/** By package, without its scope; `/client` is a package's browser half. */
export const patches: Record<string, Patch[]> = {
  // Would reach into Node's own module loader. A worker imports from its compiled table and nowhere else.
  'cordis-plugin-loader': [{ find: 'internal = ModuleLoader.fromInternal();', replace: 'internal;' }],
  'dsh-llm': [
    { find: 'createRequire(import.meta.url)("../package.json")', replace: JSON.stringify({ version: dshVersion }) },
  ],
  'dsh-llm-deepseek': [
    { find: 'await fetch(', replace: 'await fetchModel(', uses: ['fetchModel', 'gateway-socket.ts'] },
  ],
  'dsh-fs-local': [
    readingWhole,
    // dsh syncs a file's bytes and not its name, so a write that the model was told of could still be lost.
    {
      find: 'catch (_committedStagingCleanupFailure) {}',
      replace: 'catch {} handle = await open(directory); await handle.sync(); await handle.close();',
    },
  ],
  'dsh-session-persistence-jsonl': [
    readingWhole,
    {
      find: 'return join(root, projectKey(cwd));',
      replace: 'return logDirectoryFor(cwd);',
      uses: ['logDirectoryFor', 'folder-paths.ts'],
    },
    // Looks into every earlier session for a compressed log, which would make each start slower than the last.
    { find: '??= this.checkRootEncoding();', replace: '??= Promise.resolve();' },
  ],
  // A result's display data is logged beside its content, and would keep the secret that the content lost.
  'dsh-tools': [{ find: '{ content: decision.content }', replace: '{ content: decision.content, meta: void 0 }' }],
  // A namespace import lets the bundler drop the parts of zod that the meter does not use.
  'dsh-token-meter': [{ find: 'import { z as z$1 } from', replace: 'import * as z$1 from' }],
  // For Windows, but evaluated everywhere.
  'dsh-subprocess-local': [{ find: 'koffi.pointer("void");', replace: 'void 0;' }],
  'dsh-tool-fs-search': [{ find: '(await import("@vscode/ripgrep")).rgPath', replace: '"rg"' }],
  // The model takes text only.
  'dsh-tool-fs': [{ find: 'applyReadImageTool(imageCtx);', replace: '' }],
  'dsh-host-webserver': [
    {
      find: 'listen(this.config.port, this.config.host,',
      replace: `listen(${JSON.stringify(sandboxPaths.interfaceSocket)},`,
    },
  ],
  // The page compiles an evaluator for `!!js` configuration, which it never has. Without it, eval can stay forbidden.
  'dsh-web-frontend': [
    { find: 'new Function("ctx","expr",', replace: '(() => () => { throw new Error("!!js is turned off") })(' },
  ],
  'dsh-client-modules': [{ find: 'require.resolve(`${spec}/', replace: 'require.resolve(`./${spec}/' }],
  'dsh-client-runtime/client': [
    // Opens in the first workspace, Chat, and not in that of whichever agent ran last.
    { find: ' || latest > selectedTime', replace: '' },
    // A file opens in a tab, there being no desktop at the other end.
    {
      find: 'async openPath(path) {',
      replace:
        'async openPath(path) { return void window.open(`/file?path=${encodeURIComponent(path)}`, "_blank", "noopener");',
    },
  ],
  // Workspaces follow the agents, and the sidebar keeps no state of its own: no renaming, deleting or archiving.
  'dsh-client-ui-workspace/client': [
    { find: 'children: [actions !== void 0 && ', replace: 'children: [false && ' },
    { find: 'items: sessionMenuItems,', replace: 'items: sessionMenuItems.filter(({ id }) => id !== "archive"),' },
  ],
  // Words meant for dsh's own developers, and a button for the commands that chat does not have.
  'dsh-client-ui-sidebar/client': [
    { find: '"DSH Local Build"', replace: '"Holdfast"' },
    { find: '"fcbad14"', replace: '"dsh"' },
  ],
  'dsh-client-ui-conversation/client': [
    { find: '"Into the Unknown"', replace: '"What should your agents do?"' },
    { find: '"Describe what you want to build"', replace: '"Describe a job for an agent, or ask about one"' },
    { find: 'className: InputBar_module_css_default.add,', replace: 'hidden: true,' },
  ],
};

/** Imported by dsh for what no worker does: Windows, terminals and watching files. */
export const unusedPackages = ['koffi', 'node-pty', 'chokidar'];

export function applyPatches(packageName: string, source: string): string {
  let patched = source;
  for (const { find, replace, uses } of patches[packageName] ?? []) {
    const parts = patched.split(find);
    if (parts.length !== 2) {
      throw new Error(`${packageName} has ${parts.length - 1} places for the patch of "${find}"; revise patches.ts`);
    }
    patched = parts.join(replace);
    if (uses)
      patched += `\nimport { ${uses[0]} } from ${JSON.stringify(join(import.meta.dirname, '../worker', uses[1]))};`;
  }
  return patched;
}
