import { BlockList, isIP } from 'node:net';
import { UsageError } from '../failure.ts';

const NEVER_PROXIED = ['127.0.0.0/8', '::1'];

/** The proxy that kubectl would take from the environment. Node's and undici's rules know no CIDR ranges. */
export function proxyFromEnvironment(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  if (!proxy) return undefined;
  const { hostname, port } = new URL(server);
  const host = hostname.replace(/^\[|]$/g, '');
  const exceptions = [...NEVER_PROXIED, ...(env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',')];
  if (host === 'localhost' || exceptions.some((entry) => covers(entry.trim(), host, port || '443'))) return undefined;

  const url = URL.parse(proxy.includes('://') ? proxy : `http://${proxy}`);
  if (url && /^(https?|socks5h?):$/.test(url.protocol)) return url.href;
  // Not quoted, since it may hold a password.
  throw new UsageError('HTTPS_PROXY is not an http, https or socks5 URL. Write it as http://HOST:PORT.');
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, onlyPort = port] = /^(?:\[(.+)]|([^:]+))(?::(\d+))?$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  if (!name || onlyPort !== port) return false;
  if (isIP(host)) return inRange(host, name);
  // With a leading dot, a domain stands for its subdomains alone.
  return /^\*?\./.test(name) ? host.endsWith(name.replace('*', '')) : `.${host}`.endsWith(`.${name}`);
}

function inRange(address: string, range: string): boolean {
  const [, network = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const width = isIP(network) === 4 ? 32 : 128;
  const bits = Number(prefix ?? width);
  if (isIP(network) !== isIP(address) || bits > width) return false;
  const family = width === 32 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, bits, family);
  return list.check(address, family);
}
