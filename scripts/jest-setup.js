import { build } from './compile.js';

export default async function setUpJest() {
  build();
  const { shareServices } = await import('../dist/libs/testing/services/shared.js');
  globalThis.stopServices = await shareServices();
}
