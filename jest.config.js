import { readdirSync } from 'node:fs';

const libraries = readdirSync(new URL('libs', import.meta.url));
const swc = {
  jsc: { target: 'es2023', parser: { syntax: 'typescript', decorators: true } },
  module: { type: 'es6' },
};

export default {
  roots: ['<rootDir>/libs', '<rootDir>/apps', '<rootDir>/scripts'],
  testMatch: ['**/*.test.ts', '**/*.test.js'],
  testPathIgnorePatterns: ['/apps/e2e/package.test.ts', '/apps/e2e/harnesses/'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: { [`^#(${libraries.join('|')})$`]: '<rootDir>/libs/$1/index.ts' },
  globalSetup: '<rootDir>/scripts/jest-setup.js',
  globalTeardown: '<rootDir>/scripts/jest-teardown.js',
  testTimeout: 60_000,
  // Jest would leave one core free, but these tests mostly wait for other processes.
  maxWorkers: '100%',
};
