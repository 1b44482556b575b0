import { build, bundleForTests } from '../toolchain/compile.js';

export default async function setUpJest() {
  build();
  process.env.PADDOCK_TEST_BUNDLES = bundleForTests();
  const { shareServices } = await import('../../dist/libs/testing/services/shared.js');
  globalThis.stopServices = await shareServices();
}
