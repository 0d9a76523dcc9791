export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
}

export interface ObjectRef {
  namespace: string;
  name: string;
}

/** What every cached object keeps of its metadata. */
export interface Cached extends ObjectRef {
  uid: string;
  resourceVersion: string;
}

export interface Metadata extends Cached {
  generation?: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { uid: string }[];
}

export interface Served {
  metadata: Metadata;
}

export function keyOf({ namespace, name }: ObjectRef): string {
  return `${namespace}/${name}`;
}

export function cachedOf({ namespace, name, uid, resourceVersion }: Metadata): Cached {
  return { namespace, name, uid, resourceVersion };
}

/** Without a namespace, the path lists the whole cluster. */
export function pathOf({ apiVersion, plural }: Resource, { namespace, name }: Partial<ObjectRef> = {}): string {
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return `${root}${namespace ? `/namespaces/${namespace}` : ''}/${plural}${name ? `/${name}` : ''}`;
}
