import 'reflect-metadata';

// It throws while loading unless the polyfill has run, and a bundler keeps no order between static imports.
export const x509 = await import('@peculiar/x509');
