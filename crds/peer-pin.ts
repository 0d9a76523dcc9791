import * as z from 'zod';
import { cel, digestSchema, hex, publicKeySchema } from './fields.ts';

export const platformSchema = z.enum(['snp', 'tdx', 'simulated']);
export type Platform = z.infer<typeof platformSchema>;

const level = z.int().min(0).max(255).optional();

const snpLevels = z
  .strictObject({ fmc: level, bootloader: level, tee: level, snp: level, microcode: level })
  .optional()
  .describe('Patch levels for this generation, compared one by one.');

export const minTcbSchema = z
  .strictObject({
    snp: z.strictObject({ milan: snpLevels, genoa: snpLevels, turin: snpLevels }).optional(),
    tdx: z
      .strictObject({ evaluationDataNumber: z.int().min(0).max(65_535).describe("Intel's tcbEvaluationDataNumber.") })
      .optional(),
  })
  .describe('The oldest firmware that is accepted. Once it names one kind of CPU, the others are refused.');
export type MinTcb = z.infer<typeof minTcbSchema>;

const register = hex(96);
const ONE_PLATFORM = 'needs exactly one of snp and tdx.';

export const guestSchema = z
  .strictObject({
    snp: z
      .strictObject({ measurement: register.describe('The launch measurement.') })
      .optional()
      .describe('An SEV-SNP guest.'),
    tdx: z
      .strictObject({
        mrtd: register.describe('The firmware.'),
        rtmr0: register.optional().describe("The firmware's configuration, which varies with the size of the VM."),
        rtmr1: register.describe('The kernel.'),
        rtmr2: register.describe('The kernel command line and initrd.'),
        xfam: hex(16).optional().describe('The CPU features that the guest may use.'),
      })
      .optional()
      .describe('A TDX guest.'),
  })
  .refine((guest) => !guest.snp !== !guest.tdx, ONE_PLATFORM)
  .meta(cel({ rule: 'has(self.snp) != has(self.tdx)', message: ONE_PLATFORM }));
export type Guest = z.infer<typeof guestSchema>;

const PINNED = 'pins nothing. Set identities, publisher or both: there is no unattested mode.';

export const peerPinSchema = z
  .strictObject({
    identities: z.array(digestSchema).min(1).max(16).optional().describe('Exact identities that are accepted.'),
    publisher: publicKeySchema.optional().describe('Accept any identity that this key signed for the role and name.'),
    name: z.string().min(1).max(253).optional().describe('The name that the peer must have.'),
    minSerial: z.int().min(0).optional().describe("The lowest serial accepted in the publisher's signature."),
    minTcb: minTcbSchema.optional(),
  })
  .refine((pin) => pin.identities ?? pin.publisher, PINNED)
  .meta(cel({ rule: 'has(self.identities) || has(self.publisher)', message: PINNED }))
  .describe('What the peer must prove before it receives a byte.');
export type PeerPin = z.infer<typeof peerPinSchema>;
