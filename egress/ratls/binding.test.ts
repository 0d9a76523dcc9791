import { createECDH } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { bindingOf } from './binding.ts';

// The report-data vectors published with Privasys's RA-TLS v2, whose formula this is. Their key is P-256's generator.
const curve = createECDH('prime256v1');
curve.setPrivateKey(Buffer.from('01'.padStart(64, '0'), 'hex'));
const spkiHeader = Buffer.from('3059301306072a8648ce3d020106082a8648ce3d030107034200', 'hex');
const key = Buffer.concat([spkiHeader, curve.getPublicKey()]);

test('the binding reproduces the published vectors', () => {
  expect(bindingOf(key, Buffer.alloc(32, 0xc0), Buffer.alloc(32, 0xe1)).toString('hex')).toBe(
    'a6589a1921832ec7a6fc1f8f7d3e1ed298852c1c2a71a62153d4c74f160ee468ff3a98b1c3e2c50ff428d74c756f115f10bf9dc32f14a0769ee720a9ee51726d',
  );
  expect(bindingOf(key, Buffer.from('2026-09-04T10:15Z')).toString('hex')).toBe(
    'fa01dc80f3f7d06d5e373a1255a8eb8d88f7978ef59724511b7058f6c638c166c79c5741e468db837ae6238af80f69b74ae1a8d5953144ff08bb9be6aa74ffd3',
  );
});
