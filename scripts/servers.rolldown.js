export default {
  input: { gateway: 'dist/apps/gateway/main.js', worker: 'dist/apps/worker/main.js' },
  platform: 'node',
  // Nest names optional packages that are not installed.
  logLevel: 'silent',
  output: { keepNames: true, strictExecutionOrder: true, cleanDir: true },
};
