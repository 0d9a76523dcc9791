import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { waitFor } from '../../cluster/wait.ts';

/** Neither checks the upstream's certificate or writes a log, and both keep a connection for every caller. */
const proxies = {
  caddy: (socket: string, upstream: string, file: string) => ({
    command: ['caddy', 'run', '--adapter=caddyfile', `--config=${file}`],
    configuration: `{
      admin off
      auto_https off
    }
    http:// {
      bind unix/${socket}
      reverse_proxy https://${upstream} {
        transport http {
          tls_insecure_skip_verify
          keepalive_idle_conns_per_host 64
        }
      }
    }`,
  }),
  nginx: (socket: string, upstream: string, file: string) => ({
    command: ['nginx', '-e', 'stderr', '-c', file],
    configuration: `daemon off;
    pid ${file}.pid;
    worker_processes auto;
    events {}
    http {
      access_log off;
      keepalive_requests 100000000;
      upstream model { server ${upstream}; keepalive 64; keepalive_requests 100000000; }
      server {
        listen unix:${socket};
        location / {
          proxy_pass https://model;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_ssl_protocols TLSv1.3;
        }
      }
    }`,
  }),
};

/** Like ours, it listens on a unix socket. `inNetwork` are the words that put it on the same network. */
export async function startProxy(name: keyof typeof proxies, upstream: string, directory: string, inNetwork: string[]) {
  const [socket, file] = [join(directory, `${name}.sock`), join(directory, `${name}.conf`)];
  const { command, configuration } = proxies[name](socket, upstream, file);
  await writeFile(file, configuration);
  const env = { XDG_CONFIG_HOME: directory, XDG_DATA_HOME: directory };
  const proxy = execa({ env, reject: false })`${inNetwork} ${command}`;
  let complaint: string | undefined;
  void proxy.then(({ stderr }) => (complaint = stderr));
  await waitFor(`${name} to listen`, () => existsSync(socket) || complaint !== undefined);
  if (complaint !== undefined) throw new Error(`${name} did not start: ${complaint}`);
  return {
    socket,
    async [Symbol.asyncDispose]() {
      proxy.kill();
      await proxy;
    },
  };
}
