const swc = {
  jsc: { target: 'es2023', parser: { syntax: 'typescript', decorators: true } },
  module: { type: 'es6' },
};

export default {
  roots: ['<rootDir>/libs', '<rootDir>/apps'],
  testMatch: ['**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    '^#(protocol|client|settings|policy|agent|tools|models|sandbox|egress|store|testing)$':
      '<rootDir>/libs/$1/index.ts',
  },
  testTimeout: 60_000,
};
