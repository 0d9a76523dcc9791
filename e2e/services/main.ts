import { parseArgs } from 'node:util';
import { controlServer } from './control-server.ts';
import { mailService } from './mail-server.ts';
import { Mailbox } from './mailbox.ts';
import { scriptedModel } from './scripted-model.ts';

const usage = 'usage: (model | mail FOLDER) [--port 8000] [--control-port PORT] [--control-host 127.0.0.1]';

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      port: { type: 'string', default: '8000' },
      'control-port': { type: 'string' },
      'control-host': { type: 'string', default: '127.0.0.1' },
    },
  });
  const [kind, folder] = positionals;
  const mailbox = kind === 'mail' && folder ? new Mailbox(folder) : undefined;
  if (!mailbox && kind !== 'model') {
    console.error(usage);
    process.exit(2);
  }

  const service = await (mailbox ? mailService(mailbox) : scriptedModel()).listen(Number(values.port));
  const controlPort = values['control-port'];
  if (controlPort) controlServer(service, mailbox).listen(Number(controlPort), values['control-host']);
  console.log(`${mailbox ? 'The mail server' : 'The scripted model'} is at ${service.origin}.`);
  // A container's first process has no default action for this.
  process.on('SIGTERM', () => process.exit());
}

await main();
