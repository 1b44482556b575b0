// What `@jest/globals` resolves to. The package itself throws unless Jest's own loader imports it.
export const { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, jest, test } = globalThis;
