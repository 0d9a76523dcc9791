// dsh's chat-completions adapter, with the harness's model and no key or user id: the socket says who is calling.
import type { Context } from '@deepseek-ai/cordis';
import type { AnonymousUserId } from '@deepseek-ai/dsh-anonymous-user-id';
import { DeepSeekAdapter, resolveAdapterOptions } from '@deepseek-ai/dsh-llm-deepseek';
import { modelSelection } from '../composition/model-route.ts';
import { modelOf } from '../worker/assignment.ts';

export const inject = ['llm', 'assignment'];

export function apply(ctx: Context, { baseURL }: { baseURL: string }): void {
  const settings = () => modelOf(ctx.assignment);
  const route = resolveAdapterOptions({ baseURL, models: [], retryPolicy: { mode: 'normal', maxRetries: 2 } });

  class HarnessModel extends DeepSeekAdapter {
    override providerRetryPolicy() {
      return route.retryPolicy;
    }

    // Reasoning efforts are DeepSeek's own request fields, which other servers need not accept.
    override async resolveModel(provider: string, model: string) {
      const { reasoning, ...resolved } = await super.resolveModel(provider, model);
      return { ...resolved, name: settings().name };
    }

    override stream(options: Parameters<DeepSeekAdapter['stream']>[0]) {
      return super.stream({ ...options, model: settings().name });
    }
  }

  const adapter = new HarnessModel({
    options() {
      // vLLM and SGLang refuse a prompt that leaves no room for the longest reply, so dsh must compact before that.
      const { contextWindow, maxOutputTokens } = settings();
      const maxTokens = Math.min(maxOutputTokens, Math.floor(contextWindow / 2));
      return { ...route, maxTokens, defaultContextWindow: contextWindow - maxTokens };
    },
    resolveApiKey: () => Promise.resolve(''),
    resolveUserId: () => '' as AnonymousUserId,
  });
  ctx.llm.registerAdapter([modelSelection.provider], adapter);
}
