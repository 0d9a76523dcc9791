// dsh's interface needs an attachment store and a directory picker. Here the model takes text, and agents are the
// only workspaces, so these two refuse; dsh's own would bring a native image decoder and a file browser.
import type { Context } from '@deepseek-ai/cordis';
import { AttachmentStore, type ImageAttachmentLimits } from '@deepseek-ai/dsh-attachment';

const refuse = () => Promise.reject(new Error('This harness takes text only.'));

class NoAttachments extends AttachmentStore {
  readonly imageLimits: ImageAttachmentLimits = {
    maxImageBytes: 1,
    maxImagesPerMessage: 1,
    maxMessageImageBytes: 1,
    maxImagePixels: 1,
    maxImageDimension: 1,
    mediaTypes: [],
  };
  validateImage = refuse;
  saveImage = refuse;
  readImage = refuse;
}

export async function apply(ctx: Context): Promise<void> {
  ctx.provide('directoryPicker', { capability: () => ({ kind: 'none' }) });
  await ctx.plugin(NoAttachments);
}
