import { X509Certificate } from 'node:crypto';

const PEM_BLOCK = /-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END \1-----/g;

/** The DER objects in a file: each block of a PEM bundle, or the file itself. */
export function derObjectsIn(file: Buffer): Buffer[] {
  const blocks = [...file.toString('latin1').matchAll(PEM_BLOCK)];
  return blocks.length > 0 ? blocks.map((block) => Buffer.from(block[2] ?? '', 'base64')) : [file];
}

export function certificateIn(der: Buffer): X509Certificate | undefined {
  try {
    return new X509Certificate(der);
  } catch {
    return undefined;
  }
}
