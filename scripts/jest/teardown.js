export default async function tearDownJest() {
  await globalThis.stopServices();
}
