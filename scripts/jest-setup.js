import { build, bundleServers } from './compile.js';

export default async function setUpJest() {
  build();
  process.env.PADDOCK_TEST_BUNDLES = bundleServers();
  const { shareServices } = await import('../dist/libs/testing/services/shared.js');
  globalThis.stopServices = await shareServices();
}
