import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { describe, expect, test } from '@jest/globals';
import { execa } from 'execa';
import { createCredentials } from '../../e2e/cluster/credentials.ts';
import { holdfast, useHome } from '../terminal.fixture.ts';
import { useApiServer } from './api-server.fixture.ts';
import { Cluster } from './cluster.ts';
import { portForward } from './port-forward.ts';
import { proxyFromEnvironment } from './proxy.ts';

const home = useHome();
const api = useApiServer();

const connectWith = (settings: object) => Cluster.connect({ kubeconfig: api.kubeconfig(home('config'), settings) });
async function sentBy(cluster: Cluster) {
  await cluster.get('/version');
  return api.requests.at(-1)!;
}

describe('several files in KUBECONFIG', () => {
  const file = (name: string, settings: object = {}) =>
    api.kubeconfig(home(name), {
      name,
      namespace: name,
      user: { token: name },
      cluster: { server: `${api.url}/${name}` },
      ...settings,
    });
  async function chosen(files: string[], options = {}) {
    process.env.KUBECONFIG = files.join(':');
    const cluster = await Cluster.connect(options);
    const { path, authorization } = await sentBy(cluster);
    return [cluster.namespace, path, authorization];
  }
  const allOf = (name: string) => [name, `/${name}/version`, `Bearer ${name}`];

  test('the first current context wins, and --context can name one from any file', async () => {
    const files = [file('unset', { top: { 'current-context': '' } }), file('staging'), file('production')];
    expect(await chosen(files)).toEqual(allOf('staging'));
    expect(await chosen(files, { context: 'production' })).toEqual(allOf('production'));
    expect(await chosen(files, { kubeconfig: files[2] })).toEqual(allOf('production'));
  });

  test('the first entry of a name wins whole', async () => {
    const first = file('first', { name: 'default', user: {} });
    expect(await chosen([first, file('second', { name: 'default' })])).toEqual(['first', '/first/version', undefined]);
  });

  test('missing and empty files are passed over, as are broken entries that are not in use', async () => {
    writeFileSync(home('empty'), '');
    writeFileSync(home('odd'), 'contexts: null\nclusters: [{name: other}]\nusers: [{name: other, user: {exec: 1}}]');
    expect(await chosen([home('missing'), '', home('empty'), home('odd'), file('real')])).toEqual(allOf('real'));
  });

  test('a path is relative to the file that holds it', async () => {
    mkdirSync(home('users'));
    writeFileSync(home('users/token'), 'beside\n');
    writeFileSync(home('users/config'), 'users: [{name: main, user: {tokenFile: token}}]');
    expect(await chosen([file('main', { top: { users: null } }), home('users/config')])).toContain('Bearer beside');
  });

  test.each([
    ['users: [{name: a, user: {token: "hunter2}}]', 1, 'line 1 is not valid YAML'],
    ['users: [{name: a, user: {token: *hunter2 }}]', 1, 'not valid YAML'],
    ['hunter2', 1, 'its top level'],
    ['current-context: a\ncontexts: [{name: a}, {name: a}]', 1, 'two contexts named "a"'],
    ['current-context: gone', 2, 'no context "gone"'],
  ])('%j stops the command, and no later file stands in', async (text, code, words) => {
    writeFileSync(home('bad'), text);
    process.env.KUBECONFIG = `${home('bad')}:${file('production')}`;
    const outcome = await holdfast('holder', 'purge', 'alice', '--yes');
    expect(outcome).toMatchObject({ code, stderr: expect.stringContaining(words) });
    expect(outcome.stderr).not.toContain('hunter2');
    expect(api.requests).toEqual([]);
  });

  test('a missing --kubeconfig is an error, and no file at all is a wrong call', async () => {
    expect(await holdfast('status', '--kubeconfig', home('missing'))).toMatchObject({ code: 1 });
    process.env.KUBECONFIG = home('missing');
    expect(await holdfast('status')).toMatchObject({ code: 2, stderr: expect.stringContaining('No cluster') });
  });
});

test('a tokenFile is read for each request, and a token stands in while it is missing', async () => {
  await expect(sentBy(await connectWith({ user: { tokenFile: 'token' } }))).rejects.toThrow(/tokenFile.*ENOENT/);
  const cluster = await connectWith({ user: { tokenFile: 'token', token: 'fixed' } });
  expect((await sentBy(cluster)).authorization).toBe('Bearer fixed');
  for (const token of ['one', 'two']) {
    writeFileSync(home('token'), `${token}\n`);
    expect((await sentBy(cluster)).authorization).toBe(`Bearer ${token}`);
  }
});

describe('a credential plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const answer = (status: object) => writeFileSync(home('answer'), JSON.stringify({ apiVersion, status }));
  const runs = () => readFileSync(home('runs'), 'utf8').trim().split('\n');
  function plugin(exec: object = {}, script = `cat ${home('answer')}`) {
    writeFileSync(home('plugin'), `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> ${home('runs')}\n${script}`, {
      mode: 0o700,
    });
    answer({ token: 'one' });
    return { exec: { apiVersion, command: './plugin', interactiveMode: 'Never', args: null, env: null, ...exec } };
  }

  test('runs once for many requests and connections, and again after a 401', async () => {
    const user = plugin();
    const [first, second] = [await connectWith({ user }), await connectWith({ user })];
    await Promise.all([first, first, second].map(sentBy));
    expect(runs().map((run) => JSON.parse(run))).toEqual([
      { apiVersion, kind: 'ExecCredential', spec: { interactive: false } },
    ]);
    answer({ token: 'two' });
    api.refuse('/revoked', 401, 'Unauthorized');
    await expect(first.get('/revoked')).rejects.toThrow('Unauthorized');
    expect((await sentBy(first)).authorization).toBe('Bearer two');
  });

  test('renews a client certificate that has expired', async () => {
    const cluster = await connectWith({ user: plugin() });
    for (const { certificate, keyFile } of [api.credentials, await createCredentials(home('renewed'))]) {
      const pair = { clientCertificateData: certificate, clientKeyData: readFileSync(keyFile, 'utf8') };
      answer({ ...pair, expirationTimestamp: '2020-01-01T00:00:00Z' });
      expect((await sentBy(cluster)).certificate).toBe(certificate);
    }
  });

  test('is told of the cluster if it asks', async () => {
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'blue' } }];
    await sentBy(await connectWith({ user: plugin({ provideClusterInfo: true }), cluster: { extensions } }));
    expect(JSON.parse(runs()[0]!).spec.cluster).toEqual({
      server: api.url,
      'certificate-authority-data': btoa(api.credentials.certificate),
      config: { audience: 'blue' },
    });
  });

  test('is not run for a user who has a token', async () => {
    const cluster = await connectWith({ user: { ...plugin({}, 'exit 1'), token: 'fixed' } });
    expect((await sentBy(cluster)).authorization).toBe('Bearer fixed');
  });

  test.each([
    [true, 'Bearer typed'],
    [false, 'Bearer unasked'],
  ])('shows its question at once, and can read the answer if there is a terminal (%s)', async (isTTY, expected) => {
    const reply = JSON.stringify({ apiVersion, status: { token: '%s' } });
    const script = `echo "$QUESTION" >&2; read code; printf '${reply}' "\${code:-unasked}"`;
    const user = plugin({ interactiveMode: 'IfAvailable', env: [{ name: 'QUESTION', value: 'Code?' }] }, script);
    const terminal = `--import=data:text/javascript,Object.defineProperty(process,'stdin',{value:{isTTY:${isTTY}}})`;
    const args = ['status', '--kubeconfig', api.kubeconfig(home('config'), { user })];
    const command = execa(process.execPath, [terminal, `${import.meta.dirname}/../main.ts`, ...args], {
      timeout: 60_000,
    });
    command.stderr.once('data', () => command.stdin.end('typed\n'));
    expect((await command).stderr).toContain('Code?');
    expect(api.requests[0]?.authorization).toBe(expected);
    expect(runs().map((run) => JSON.parse(run).spec)).toEqual([{ interactive: isTTY }]);
  });

  test.each([
    [{ interactiveMode: 'Always' }, '', 'needs a terminal'],
    [{ command: './absent', installHint: 'Ask Sam.' }, '', 'is not installed. Ask Sam.'],
    [{}, 'exit 3', 'exit code 3'],
    [{}, 'echo hunter2', 'printed no'],
    [{}, `echo '${JSON.stringify({ apiVersion, status: {} })}'`, 'printed no'],
  ])('with %j and the script %j, fails and says why', async (exec, script, words) => {
    api.kubeconfig(process.env.KUBECONFIG!, { user: plugin({ command: home('plugin'), ...exec }, script) });
    const outcome = await holdfast('status');
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
    expect(outcome.stderr).not.toContain('hunter2');
  });
});

describe('HTTPS_PROXY', () => {
  test('carries requests and port-forwards, but not to loopback, and yields to proxy-url', async () => {
    const tunnels: string[] = [];
    const proxy = createServer().on('connect', ({ url, headers }, caller) => {
      if (!headers['proxy-authorization']?.endsWith(btoa('me:hunter2')))
        return void caller.resume().end('HTTP/1.1 407 No\r\n\r\n');
      tunnels.push(url!);
      const callee = connect(api.port, '127.0.0.1').on('error', () => caller.destroy());
      caller.on('error', () => callee.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
      callee.on('close', () => caller.destroy());
      caller.pipe(callee).pipe(caller);
    });
    await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
    const address = `127.0.0.1:${(proxy.address() as any).port}`;
    process.env.HTTPS_PROXY = `http://me:hunter2@${address}`;
    await sentBy(await connectWith({}));
    expect(tunnels).toEqual([]);

    const remote = { server: 'https://api.invalid:6443', 'tls-server-name': 'kubernetes.default.svc' };
    const cluster = await connectWith({ cluster: remote });
    await sentBy(cluster);
    (await portForward(cluster, { namespace: 'team', name: 'relay' }, 8443)).destroy();
    expect(tunnels).toEqual(['api.invalid:6443', 'api.invalid:6443']);

    const refused = await connectWith({ cluster: { ...remote, 'proxy-url': `http://me:wrong@${address}` } });
    await expect(sentBy(refused)).rejects.toThrow(`through the proxy ${address}: Bad response: 407`);
    const impostor = await connectWith({ cluster: { server: remote.server } });
    await expect(sentBy(impostor)).rejects.toThrow('does not match');
    proxy.close();
  });

  test.each([
    ['localhost:6443', '', false],
    ['127.0.0.2', '', false],
    ['[::1]:6443', '', false],
    ['api.example', '', true],
    ['api.example', 'other, *', false],
    ['api.example', 'other, API.example', false],
    ['api.example', 'example', false],
    ['api.example', 'ample', true],
    ['api.example', '.example', false],
    ['api.example', '*.example', false],
    ['api.example', '.api.example', true],
    ['api.example', 'api.example:443', false],
    ['api.example:6443', 'api.example:443', true],
    ['192.0.2.7', '192.0.2.0/24', false],
    ['192.0.2.7', '192.0.2.7:443', false],
    ['192.0.2.7', '198.51.100.0/24,192.0.2.0/99,::/0,2.7,:,[', true],
    ['[2001:db8::7]', '2001:db8::/32', false],
    ['[2001:db8::7]', '2001:db8::7', false],
    ['[2001:db8::7]:6443', '[2001:db8::7]:6443', false],
  ])('for %s with NO_PROXY=%s is used: %s', (host, no_proxy, used) => {
    expect(proxyFromEnvironment(`https://${host}`, { https_proxy: 'proxy.example:3128', no_proxy })).toBe(
      used ? 'http://proxy.example:3128/' : undefined,
    );
  });

  test('is refused if it is no proxy, and not quoted', () => {
    expect(() => proxyFromEnvironment('https://api.example', { HTTPS_PROXY: 'ftp://me:hunter2@x' })).toThrow(
      /^(?!.*hunter2)HTTPS_PROXY is not/,
    );
  });
});
