// Where a folder lies is written on the volume claim, the one object that lives as long as the folder does.
// Each holder has one annotation, so that two writers never overwrite each other.
import * as z from 'zod';

const PREFIX = 'v1.placement.holdfast.dev/';

const entrySchema = z.object({
  /** Rises with each move. While two claims name a holder, the higher one is home. */
  epoch: z.int().min(1),
  /** The ordinal that a move is heading for. */
  to: z.int().min(0).max(255).optional(),
});
export type Entry = z.infer<typeof entrySchema>;

/** Nearly every entry is this one, and a claim with hundreds is read again at each placement. */
const FIRST: Entry = Object.freeze({ epoch: 1 });
const FIRST_TEXT = JSON.stringify(FIRST);

export function placementsIn(annotations: Record<string, string> = {}): Map<string, Entry> {
  const placements = new Map<string, Entry>();
  for (const [name, value] of Object.entries(annotations)) {
    const publicKey = name.startsWith(PREFIX) ? name.slice(PREFIX.length).replace('.', ':') : '';
    if (/^ed25519:[\w-]{43}$/.test(publicKey)) placements.set(publicKey, value === FIRST_TEXT ? FIRST : entryIn(value));
  }
  return placements;
}

/** A merge patch for the claim. Without an entry it removes the holder. */
export function placementPatch(publicKey: string, entry: Entry | undefined): object {
  return {
    metadata: { annotations: { [PREFIX + publicKey.replace(':', '.')]: entry ? JSON.stringify(entry) : null } },
  };
}

/** A value that someone mangled still says that the folder is here. */
function entryIn(value: string): Entry {
  try {
    return entrySchema.parse(JSON.parse(value));
  } catch {
    return FIRST;
  }
}
