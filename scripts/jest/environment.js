// oxlint-disable typescript/unbound-method -- Each method is saved only to be put back or called on its own object.
import { AsyncLocalStorage } from 'node:async_hooks';
import { ModernFakeTimers } from '@jest/fake-timers';
import { ModuleMocker } from 'jest-mock';

/** The global symbols under which Jest keeps the state of one test file. */
const FILE_STATE = /^(JEST_STATE_SYMBOL|EVENT_HANDLERS|TEST_TIMEOUT_SYMBOL|RETRY_)/;

const storages = new Set();
const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (...args) {
  storages.add(this);
  return run.apply(this, args);
};

const { prepareStackTrace } = Error;

/** Runs tests in Node's own global scope, in place of a new `vm` context for each file. It goes with runtime.js. */
export default class NativeEnvironment {
  global = globalThis;
  moduleMocker = new ModuleMocker(globalThis);
  #original = { console, exit: process.exit, env: { ...process.env } };

  constructor({ projectConfig }) {
    this.fakeTimersModern = new ModernFakeTimers({ config: projectConfig, global: globalThis });
  }

  getVmContext() {
    return null;
  }

  setup() {
    // Jest's formatter knows only the source maps of files that Jest has transformed.
    Error.prepareStackTrace = prepareStackTrace;
  }

  teardown() {
    const { console, exit, env } = this.#original;
    this.fakeTimersModern.dispose();
    globalThis.console = console;
    process.exit = exit;
    for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
    Object.assign(process.env, env);
    for (const key of Object.getOwnPropertySymbols(globalThis)) {
      if (FILE_STATE.test(key.description)) delete globalThis[key];
    }
    // Jest leaves a storage enabled for each test file, and Node copies every enabled storage into each new promise.
    for (const storage of storages) storage.disable();
    storages.clear();
  }
}
