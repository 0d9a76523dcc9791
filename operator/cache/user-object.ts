import { InputError } from '../../crds/input-error.ts';
import { cachedOf, type Served } from '../kit/resource.ts';
import type { WithStatus } from '../kit/status-writer.ts';

export type UserObject<Spec> = Served & { spec: Spec; status?: object };

export interface UserView extends WithStatus {
  createdAt: number;
  deleting: boolean;
}

export function userViewOf({ metadata, status }: UserObject<unknown>): UserView {
  return {
    ...cachedOf(metadata),
    generation: metadata.generation ?? 0,
    status: JSON.stringify(status ?? {}),
    createdAt: Date.parse(metadata.creationTimestamp),
    deleting: metadata.deletionTimestamp !== undefined,
  };
}

/** Where objects claim the same thing, the oldest keeps it, so a newcomer cannot displace what works. */
export function oldest<T extends UserView>(rivals: T[]): T | undefined {
  return rivals.length > 1
    ? rivals.toSorted((a, b) => a.createdAt - b.createdAt || (a.name < b.name ? -1 : 1))[0]
    : rivals[0];
}

/** The API server checks what CEL can tell. The rest becomes that one object's `Stalled`. */
export function checked<T>(parse: () => T): { value: T; problem?: undefined } | { value?: undefined; problem: string } {
  try {
    return { value: parse() };
  } catch (error) {
    if (error instanceof InputError) return { problem: error.message };
    throw error;
  }
}
