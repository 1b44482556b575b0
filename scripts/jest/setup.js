import { build } from '../toolchain/compile.js';

export default async function setUpJest() {
  build();
  process.env.PADDOCK_TEST_QUICK_START = '1';
  const { shareServices } = await import('../../dist/libs/testing/services/shared.js');
  globalThis.stopServices = await shareServices();
}
