import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { CollateralSource } from '../evidence/collateral-source.ts';
import { amdServer, ark, ask, hardwareQuoter, pem, vcek, vendorChain } from '../evidence/hardware.fixture.ts';
import { simulatedQuoter } from '../evidence/simulated-platform.ts';
import { describeCandidate } from '../identity/attested.ts';
import { runtimeConfiguration, snpGuest } from '../identity/configuration.fixture.ts';
import { measure } from '../identity/initdata.ts';
import { createAttester } from './attester.ts';
import { connectAttested } from './connect.ts';
import { keepCollateralFresh } from './fresh-collateral.ts';
import { attestedServer } from './ratls.fixture.ts';

const self = await describeCandidate(measure(runtimeConfiguration({ platform: 'snp', guests: [snpGuest] })).initdata);
const quoter = hardwareQuoter(self.identity, snpGuest.snp.measurement);
const otherGuest = hardwareQuoter(self.identity, 'e'.repeat(96));
const collateral = { snp: (await vendorChain()).collateral };

async function peerAt(open: any, options: object = {}) {
  const { socket, peer } = await connectAttested({ open, accept: () => {}, ...options });
  socket.destroy();
  return peer;
}

test('a new pod is reached by a caller that fetches its collateral, and by everyone once that is pushed', async () => {
  const attester = await createAttester(self, undefined, quoter);
  const { open } = await attestedServer(attester);
  await expect(peerAt(open)).rejects.toMatchObject({ reason: 'CollateralUnavailable' });

  const source = new CollateralSource({ amdUrl: (await amdServer()).url });
  let fetched: any;
  const collateralFor = async (report: any) => (fetched = await source.get(report)).collateral;
  expect(await peerAt(open, { collateralFor })).toMatchObject({ identity: self.identity, platform: 'snp' });

  await attester.setCollateral(fetched.collateral);
  expect(attester.collateralExpiresAt()).toBe(fetched.expiresAt);
  expect(await peerAt(open)).toMatchObject({ platform: 'snp', tcb: { generation: 'genoa' } });
});

test('a pod keeps its collateral when given some that does not verify it', async () => {
  const attester = await createAttester(self, undefined, { ...quoter, collateral });
  await expect(attester.setCollateral({ snp: (await vendorChain({ revoked: true })).collateral })).rejects.toThrow(
    'revoked',
  );
  expect(await peerAt((await attestedServer(attester)).open)).toMatchObject({ platform: 'snp' });
});

test('a pod does not start under other initdata, or in a guest that it does not list, and names that guest', async () => {
  await expect(
    createAttester(self, undefined, hardwareQuoter('0'.repeat(64), snpGuest.snp.measurement)),
  ).rejects.toMatchObject({
    reason: 'ConfigurationMismatch',
  });
  await expect(createAttester(self, undefined, otherGuest)).rejects.toMatchObject({
    reason: 'GuestNotAllowed',
    guest: { snp: { measurement: 'e'.repeat(96) } },
  });
});

test.each([
  ['an unlisted guest', 'GuestNotAllowed', async () => ({ ...otherGuest, collateral })],
  ['the test root', 'PlatformMismatch', () => simulatedQuoter(self.identity)],
])('a caller refuses the right initdata digest vouched for by %s', async (_name, reason, make) => {
  const impostor = await make();
  const prove = async (binding: Buffer) => ({
    format: impostor.format,
    report: (await impostor.quote(binding)).toString('base64'),
    collateral: impostor.collateral,
    initdata: self.initdata,
  });
  const { open } = await attestedServer({ ...(await createAttester(self, undefined, quoter)), prove });
  await expect(peerAt(open)).rejects.toMatchObject({ reason });
});

test.each([
  ['its endpoint', false],
  ['supplied text', true],
])('a front gets its own collateral from %s', async (_name, isSupplied) => {
  const amd = await amdServer();
  const text =
    [vcek, ask, ark].map((der) => pem(der)).join('') + pem(Buffer.from(collateral.snp.crl, 'base64'), 'X509 CRL');
  const attester = await createAttester(self, undefined, quoter);
  const stop = new AbortController();
  const env = { HOLDFAST_AMD_URL: amd.url, HOLDFAST_COLLATERAL: isSupplied ? text : '' };
  const keeping = keepCollateralFresh(attester, env, stop.signal, () => stop.abort());
  while (!attester.collateralExpiresAt() && !stop.signal.aborted) await sleep(10);
  stop.abort();
  await keeping;
  expect(attester.collateralExpiresAt()).toBeGreaterThan(Date.now());
  expect(amd.asked).toHaveLength(isSupplied ? 0 : 3);
});
