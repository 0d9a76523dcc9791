import { execa } from 'execa';
import type { Builder } from './builder.ts';

export const docker: Builder = {
  async build({ tag, dockerfile, context }) {
    await execa`docker build --tag ${tag} --file ${dockerfile} ${context}`;
  },
  async archive(tag, file) {
    await execa`docker save --output ${file} ${tag}`;
  },
  async push(tag, destination) {
    await execa`docker tag ${tag} ${destination}`;
    const { stdout } = await execa`docker push ${destination}`;
    const digest = /digest: (sha256:\w+)/.exec(stdout)?.[1];
    if (!digest) throw new Error(`docker push named no digest:\n${stdout}`);
    return digest;
  },
};
