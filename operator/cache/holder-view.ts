import { annotations } from '../../crds/annotations.ts';
import type { Holder } from '../../crds/holder.ts';
import type { HolderLimits } from '../../gateway/api/state.ts';
import { userViewOf, type UserObject, type UserView } from './user-object.ts';

export type RawHolder = UserObject<Holder['spec']>;

export interface HolderView extends UserView {
  harnessKey: string;
  publicKey: string;
  /** Shared by all Holders that name the same folder. */
  folderKey: string;
  paused: boolean;
  limits: HolderLimits;
  moveTo: string | undefined;
  purge: boolean;
}

export const folderKeyOf = (harnessKey: string, publicKey: string) => `${harnessKey}/${publicKey}`;

export function holderView(raw: RawHolder): HolderView {
  const { spec, metadata } = raw;
  const harnessKey = `${metadata.namespace}/${spec.harness}`;
  return {
    ...userViewOf(raw),
    harnessKey,
    publicKey: spec.publicKey,
    folderKey: folderKeyOf(harnessKey, spec.publicKey),
    paused: spec.paused || metadata.annotations?.[annotations.paused] === 'true',
    limits: spec.limits,
    moveTo: metadata.annotations?.[annotations.moveTo],
    // The key, not "true": an annotation that is copied or applied by selector must not destroy another's folder.
    purge: metadata.annotations?.[annotations.purge] === spec.publicKey,
  };
}
