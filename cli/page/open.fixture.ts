import { waitFor } from '../../e2e/cluster/wait.ts';
import { start } from '../terminal.fixture.ts';

export interface OpenPage {
  wallet: string;
  chat: string;
  close(): Promise<unknown>;
}

export async function openPage(): Promise<OpenPage> {
  const { output, finished } = start('open', '--no-browser', '-o', 'json');
  const links = await waitFor('the links', () => JSON.parse(output.stdout), { intervalMs: 10, timeoutMs: 30_000 });
  return {
    ...links,
    close() {
      process.emit('SIGINT');
      return finished;
    },
  };
}
