import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';

/** Jest loads a package anew for each test file, and pays for each of its hundreds of modules. */
export const BUNDLED_PACKAGES = [
  'zod',
  '@anthropic-ai/sdk',
  '@anthropic-ai/sdk/helpers/beta/json-schema',
  '@anthropic-ai/sdk/lib/sessions/accumulate',
];

const libraries = readdirSync(new URL('libs', import.meta.url));
const swc = {
  jsc: { target: 'es2023', parser: { syntax: 'typescript', decorators: true } },
  module: { type: 'es6' },
};

export default {
  roots: ['<rootDir>/libs', '<rootDir>/apps', '<rootDir>/scripts', '<rootDir>/tests'],
  testMatch: ['**/*.test.ts', '**/*.test.js'],
  // These have commands of their own, which keeps `npm test` under ten minutes on two cores.
  testPathIgnorePatterns: ['/(package|start|old-data|.*\\.extended)\\.test\\.ts$', '<rootDir>/tests/harnesses/'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    [`^#(${libraries.join('|')})$`]: '<rootDir>/libs/$1/index.ts',
    [`^(${BUNDLED_PACKAGES.join('|')})$`]: '<rootDir>/dist/for-tests/packages/$1.js',
  },
  globalSetup: '<rootDir>/scripts/jest-setup.js',
  globalTeardown: '<rootDir>/scripts/jest-teardown.js',
  testTimeout: 60_000,
  testSequencer: '<rootDir>/scripts/jest-order.js',
  // Jest would leave one core free, but these tests often wait for a lease or a retry.
  maxWorkers: Math.min(availableParallelism() + 1, 8),
};
