const shared = {
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'esnext', experimental: { keepImportAttributes: true } } }] },
  testEnvironment: '<rootDir>/e2e/test-environment.ts',
  extensionsToTreatAsEsm: ['.ts'],
  modulePathIgnorePatterns: ['<rootDir>/.holdfast/', '<rootDir>/dist/'],
};

const restartsApiServer = '<rootDir>/e2e/scenarios/triggers.cluster.test.ts';

export default {
  testTimeout: 180_000,
  testSequencer: '<rootDir>/e2e/test-order.ts',
  projects: [
    {
      ...shared,
      displayName: 'unit',
      testMatch: ['<rootDir>/**/*.test.ts'],
      testPathIgnorePatterns: ['/node_modules/', '\\.cluster\\.test\\.ts$'],
    },
    {
      ...shared,
      displayName: 'cluster',
      testMatch: ['<rootDir>/**/*.cluster.test.ts'],
      testPathIgnorePatterns: ['/node_modules/', restartsApiServer],
    },
    { ...shared, displayName: 'cluster-alone', testMatch: [restartsApiServer] },
  ],
};
