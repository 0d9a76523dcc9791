// @peculiar/x509 throws while loading unless this polyfill came first.
import 'reflect-metadata';

export * as x509 from '@peculiar/x509';
