import { Context } from '@deepseek-ai/cordis';
import Loader from '@deepseek-ai/cordis-plugin-loader';
import { sandboxPaths } from '../../gateway/api/folder-layout.ts';
import type { WorkerKind } from '../../gateway/api/worker.ts';
import type { Row } from '../composition/allow-list.ts';
import type { Assignment } from './assignment.ts';

/** What the build compiles into a worker: its rows, and the module behind each row's name. */
export interface CompiledTree {
  rows: Row[];
  modules: Record<string, unknown>;
}

/** Boots dsh as a library. No patch file, settings file or module on disk is consulted. */
export async function boot(kind: WorkerKind, { rows, modules }: CompiledTree): Promise<Context> {
  const ctx = new Context();
  // Where the browser halves of the interface's plugins are looked up.
  ctx.baseUrl = `file://${sandboxPaths.worker}/interface/plugins/`;
  ctx.provide('assignment', { kind, runningElsewhere: new Set() } satisfies Assignment);
  await ctx.plugin(Loader);
  Object.assign(ctx.loader, { internal: { import: (name: string) => Promise.resolve(modules[name]) } });
  await ctx.loader.root.update(rows);
  await ctx.loader.await();

  // Cordis lets a plugin wait for ever on a missing service. A worker without its policy plugin must not start.
  for (const { fiber, options } of ctx.loader.entries()) {
    if (!fiber) throw new Error(`plugin ${options.id} did not load`);
    await fiber.await();
    const missing = Object.keys(fiber.inject).filter((service) => ctx.get(service) === undefined);
    if (missing.length > 0) throw new Error(`plugin ${options.id} lacks the services ${missing.join(', ')}`);
  }
  return ctx;
}
