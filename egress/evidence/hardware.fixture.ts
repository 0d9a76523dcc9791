import { hash } from 'node:crypto';
import { createServer } from 'node:http';
import { listening } from '../ratls/ratls.fixture.ts';
import type { Quoter } from './quoter.ts';
import { mintChain } from './simulated-chain.ts';
import { signReport, unsignedReport } from './simulated-platform.ts';
import { layout } from './snp-report.ts';
import { snpRoots, type SnpRoot } from './snp-roots.ts';

export const CHIP_ID = Buffer.alloc(64, 7);

/** A made-up vendor, which the test file that imports this trusts as it does AMD. */
export const vendorChain = (options: object = {}) => mintChain('Test-Vendor', { chipId: CHIP_ID, ...options });
const chain = await vendorChain();
export const [ark, ask, vcek] = chain.collateral.certificates.map((der) => Buffer.from(der, 'base64'));
(snpRoots as Map<string, SnpRoot>).set(hash('sha256', ark), { platform: 'snp', generation: 'genoa' });

export const pem = (der: Buffer, label = 'CERTIFICATE') =>
  `-----BEGIN ${label}-----\n${der.toString('base64')}\n-----END ${label}-----\n`;

/** A Genoa machine of that vendor's, running a guest with this measurement and initdata digest. */
export function hardwareQuoter(identity: string, measurement: string): Quoter {
  async function quote(reportData: Buffer) {
    const report = unsignedReport(identity, reportData);
    report.write(measurement, layout.measurement, 'hex');
    report.set([0x19, 0x11], layout.cpu);
    report.set(CHIP_ID, layout.chipId);
    return signReport(report, chain.key);
  }
  return { format: 'snp', perSecond: 100, quote };
}

type Reply = string | Buffer | { headers: Record<string, string>; body: string | Buffer };

/** Serves `routes` as they are at the time of each request, and 404 for the rest. */
export async function vendorServer(routes: Record<string, Reply>) {
  const asked: string[] = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    const reply: any = routes[request.url];
    response.writeHead(reply ? 200 : 404, reply?.headers).end(reply?.body ?? reply);
  });
  return { url: `http://127.0.0.1:${(await listening(server)).open.port}`, asked, routes };
}

export const CRL_PATH = '/vcek/v1/Genoa/crl';

export function amdServer() {
  return vendorServer({
    [`/vcek/v1/Genoa/${CHIP_ID.toString('hex')}?blSPL=0&teeSPL=0&snpSPL=0&ucodeSPL=0`]: vcek,
    '/vcek/v1/Genoa/cert_chain': pem(ask) + pem(ark),
    [CRL_PATH]: Buffer.from(chain.collateral.crl, 'base64'),
  });
}
