// dsh's skill loader, held to the two read-only places. Its usual roots include some that a worker can write to.
import type { Context } from '@deepseek-ai/cordis';
import type {} from '@deepseek-ai/dsh-skill';
import { FileSystemSkillProvider } from '@deepseek-ai/dsh-skill-filesystem';
import { inSandbox, sandboxPaths, skillsDirectory } from '../../gateway/api/folder-layout.ts';
import { agentAt } from '../worker/folder-paths.ts';

export const inject = ['skills', 'fs'];

export function apply(ctx: Context): void {
  ctx.skills.registerProvider((control) => {
    // An approved edit shows in the next session.
    ctx.on('agent/created', () => control.invalidate());

    const loaders = new Map<string, FileSystemSkillProvider>();
    function loaderFor(cwd: string = sandboxPaths.folder) {
      // An agent's own skill comes first, and so wins over a general one of the same name.
      const own = agentAt(cwd) === undefined ? [] : [`${cwd}/.agents/skills`];
      const customSkillDirs = [...own, inSandbox(skillsDirectory)];
      const loader =
        loaders.get(cwd) ??
        new FileSystemSkillProvider(ctx, control, { includeDefaultRoots: false, watch: false, customSkillDirs });
      loaders.set(cwd, loader);
      return loader;
    }

    return {
      name: 'filesystem',
      list: (options) => loaderFor(options.cwd).list(options),
      get: (candidate, options) => loaderFor(options.cwd).get(candidate, options),
    };
  });
}
