import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import { WebSocketServer } from 'ws';
import { stringify } from 'yaml';
import { createCredentials, type Credentials } from '../../e2e/cluster/credentials.ts';

/** An API server that answers what a test sets. As on Kata, a port-forward reaches only the pods in `forwards`. */
export class ScriptedApiServer {
  url = '';
  port = 0;
  credentials!: Credentials;
  /** By path, without the query: a status and a body. Any other path gives an empty list. */
  answers: Record<string, [number, unknown]> = {};
  /** By `namespace/pod`: the loopback port behind it, or a refusal. */
  forwards: Record<string, number | 'forbidden'> = {};
  requests: { path: string; authorization?: string; certificate?: string }[] = [];

  list(path: string, ...items: object[]): void {
    this.answers[path] = [200, { items, metadata: {} }];
  }

  refuse(path: string, code: number, reason: string, message = reason): void {
    this.answers[path] = [code, { kind: 'Status', code, reason, message }];
  }

  /** Writes a kubeconfig whose entries all have one name. */
  kubeconfig(file: string, { name = 'test', user = {}, cluster = {}, namespace = 'team', top = {} }: any = {}): string {
    const authority = { 'certificate-authority': this.credentials.certificateFile };
    const config = {
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
      clusters: [{ name, cluster: { server: this.url, ...authority, ...cluster } }],
      users: [{ name, user }],
    };
    writeFileSync(file, stringify({ ...config, ...top }));
    return file;
  }

  async start(dir: string): Promise<() => void> {
    this.credentials = await createCredentials(dir);
    const { certificate: cert, keyFile } = this.credentials;
    const tls = { cert, key: readFileSync(keyFile), requestCert: true, rejectUnauthorized: false };
    const server = createServer(tls, (request, response) => {
      const [path = ''] = request.url!.split('?');
      const certificate = (request.socket as any).getPeerX509Certificate()?.toString();
      this.requests.push({ path, authorization: request.headers.authorization, certificate });
      const [status, body] = this.answers[path] ?? [200, { items: [], metadata: {} }];
      response.writeHead(status).end(JSON.stringify(body));
    });
    const sockets = new WebSocketServer({ noServer: true });
    server.on('upgrade', (request, socket, head) => {
      const [, namespace, pod] = /namespaces\/(.+)\/pods\/(.+)\/portforward/.exec(request.url!)!;
      const port = this.forwards[`${namespace}/${pod}`];
      if (port === 'forbidden') return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      sockets.handleUpgrade(request, socket, head, (caller) => {
        for (const opening of ['\0pp', '\x01pp']) caller.send(Buffer.from(opening));
        if (!port) return caller.send(Buffer.from('\x01connection refused'));
        const callee = connect(port, '127.0.0.1').on('error', () => undefined);
        callee.on('data', (data: Buffer) => caller.send(Buffer.concat([Buffer.of(0), data])));
        callee.on('close', () => caller.close());
        caller.on('message', (data: Buffer) => callee.write(data.subarray(1))).on('close', () => callee.destroy());
      });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.port = (server.address() as any).port;
    this.url = `https://127.0.0.1:${this.port}`;
    return () => server.close().closeAllConnections();
  }
}

/** Call it after `useHome`, which puts the environment back. */
export function useApiServer(): ScriptedApiServer {
  const api = new ScriptedApiServer();
  const dir = mkdtempSync(join(tmpdir(), 'holdfast-api-'));
  let stop: () => void;
  beforeAll(async () => void (stop = await api.start(dir)));
  beforeEach(() => {
    Object.assign(api, { answers: {}, forwards: {}, requests: [] });
    for (const name of Object.keys(process.env)) if (/^KUBERNETES_|_proxy$/i.test(name)) delete process.env[name];
    process.env.KUBECONFIG = api.kubeconfig(join(dir, 'kubeconfig'));
  });
  afterAll(() => {
    stop();
    rmSync(dir, { recursive: true });
  });
  return api;
}
