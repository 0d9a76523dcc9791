/** The name of the block device in the measured pod, and so of the claim template. */
export const VOLUME = 'volume';

export const podName = (harness: string, ordinal: number) => `${harness}-${ordinal}`;
export const claimName = (harness: string, ordinal: number) => `${VOLUME}-${podName(harness, ordinal)}`;
export const privateAgentName = (id: string) => `private-${id}`;

/** Undefined for an object that merely carries a harness's label. */
export function ordinalIn(name: string, prefix: string): number | undefined {
  const suffix = name.slice(prefix.length + 1);
  return name.startsWith(`${prefix}-`) && /^(0|[1-9]\d{0,2})$/.test(suffix) ? Number(suffix) : undefined;
}
