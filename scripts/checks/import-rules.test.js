import { findViolations } from './import-rules.js';

test.each([
  ['libs/store/log.ts', "import { fold } from '#agent';", 'libs/store may not import it'],
  ['libs/protocol/a.ts', "import type { Verdict } from '#policy';", 'libs/protocol may not import it'],
  ['libs/client/a.ts', "export * from '#settings';", 'libs/client may not import it'],
  ['libs/sandbox/a.ts', "const tools = await import('#tools');", 'libs/sandbox may not import it'],
  ['libs/egress/a.ts', "type Model = import('#models').Model;", 'libs/egress may not import it'],
  ['apps/worker/a.ts', "import '#testing';", 'apps/worker may not import it'],
  ['libs/policy/a.ts', "import { join } from 'path';", 'must run in a browser'],
  ['apps/cli/a.ts', "export { app } from '../gateway/app.ts';", 'leaves apps/cli'],
  ['libs/tools/a.test.ts', "import '../agent/tool.ts';", 'leaves libs/tools'],
  ['libs/tools/a.ts', "import './shell.fixture.ts';", 'only for tests'],
  ['libs/agent/a.ts', "import { Injectable } from '@nestjs/common';", 'belongs in apps/gateway and apps/worker'],
  ['apps/gateway/a.ts', "import pg from 'pg';", 'belongs in libs/store'],
  ['apps/worker/a.ts', "import '@ai-sdk/openai';", 'belongs in libs/models'],
  ['apps/dashboard/a.tsx', "import '#policy'; export const a = <p />;", 'apps/dashboard may not import it'],
  ['libs/novel/a.ts', '', 'add libs/novel to the table'],
])('%s is refused: %s', (path, source, violation) => {
  expect(findViolations(path, source)).toEqual([expect.stringContaining(violation)]);
});

test.each([
  ['libs/tools/files/read.ts', "import '#sandbox'; import '#settings'; import '../index.ts'; import 'node:path';"],
  ['libs/policy/a.test.ts', "import '#testing'; import 'node:fs';"],
  ['libs/agent/a.ts', '// import "#store"\nconst text = `import "#store"`;'],
])('%s is accepted: %s', (path, source) => {
  expect(findViolations(path, source)).toEqual([]);
});
