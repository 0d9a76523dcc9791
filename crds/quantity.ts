import { cel, passes, patterned } from './fields.ts';
import { InputError, quoted } from './input-error.ts';

const UNITS = { Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };
const SERVED_UNITS: Partial<Record<string, number>> = { ...UNITS, Pi: 2 ** 50, Ei: 2 ** 60, P: 1e15, E: 1e18 };
const QUANTITY = new RegExp(`^([0-9]{1,15}(?:[.][0-9]{1,3})?)(${Object.keys(UNITS).join('|')})?$`);
const FIX = 'Write a number and a unit (Mi, Gi or Ti), such as 512Mi or 50Gi.';

/** A Kubernetes size, in bytes. */
export function parseQuantity(text: string): number {
  const match = QUANTITY.exec(text);
  if (!match) throw new InputError(`${quoted(text)} is not a size`, { fix: FIX });
  return Math.ceil(Number(match[1]) * (match[2] ? UNITS[match[2] as keyof typeof UNITS] : 1));
}

/** As the API server gives it back, in a form of its own choice: 1.1Gi becomes 1181116006400m, and 1024Ti 1Pi. */
export function parseServedQuantity(text: string): number {
  const [, amount, unit = ''] = /^(.*?)([a-zA-Z]*)$/.exec(text) ?? [];
  return Math.ceil(unit === 'm' ? Number(amount) / 1000 : Number(amount) * (SERVED_UNITS[unit] ?? 1));
}

export function quantitySchema(least: string, most: string) {
  const range = `must be between ${least} and ${most}.`;
  return patterned(QUANTITY, 24, `is not a size. ${FIX}`)
    .superRefine(
      passes((text) => {
        const bytes = parseQuantity(text);
        if (bytes < parseQuantity(least) || bytes > parseQuantity(most)) throw new InputError(range);
      }),
    )
    .meta({ $comment: `${least} to ${most}` })
    .meta(
      cel({
        rule: `!isQuantity(self) || !(quantity(self).isLessThan(quantity('${least}')) || quantity(self).isGreaterThan(quantity('${most}')))`,
        message: range,
      }),
    );
}
