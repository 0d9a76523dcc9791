import { hash } from 'node:crypto';
import canonicalize from 'canonicalize';

/** SHA-256 in hex over RFC 8785 canonical JSON, so key order does not matter. */
export function digestOf(value: object): string {
  return hash('sha256', canonicalize(value) as string);
}
