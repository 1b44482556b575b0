import { execFile } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { toFile } from '@anthropic-ai/sdk';
import pg from 'pg';
import { createClient } from '#client';
import { bash, calls, eventually, hold, PIXEL_PNG, says, scratchRoot } from '#testing';
import { formOf, upload } from './files.fixture.ts';
import { officialClient, useStack } from './stack.fixture.ts';

const stack = useStack();
const MB = 1024 * 1024;
const OUT = '/mnt/session/outputs';
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const bytesOf = async (response) => Buffer.from(await (await response).arrayBuffer());
const rows = async (table, { id }) => (await stack.sql(`SELECT FROM ${table} WHERE tenant_id = $1`, [id])).length;

const HEAD = '--b\r\ncontent-disposition: form-data; name="file"; filename="slow.bin"\r\n\r\n';
const MULTIPART = { 'content-type': 'multipart/form-data; boundary=b' };

/** An upload whose end the test has yet to send. */
function beginUpload({ url, key }, bytes, headers = {}) {
  const sending = request(`${url}/v1/files`, {
    method: 'POST',
    agent: false,
    headers: { ...MULTIPART, 'x-api-key': key, connection: 'keep-alive', ...headers },
  });
  const answer = new Promise((resolve) => sending.on('response', resolve).on('error', () => undefined));
  sending.write(Buffer.concat([Buffer.from(HEAD), Buffer.alloc(bytes)]));
  const reply = async () => JSON.parse(Buffer.concat(await (await answer).toArray()).toString());
  return { sending, reply, end: () => sending.end('\r\n--b--\r\n') };
}

describe('the routes', () => {
  test('both clients upload, list, download and delete, and a download never renders', async () => {
    const tenant = await stack.tenant();
    const { files } = officialClient(tenant.http);
    const bytes = randomBytes(2 * MB + 5);
    const big = await files.upload({ file: await toFile(bytes, 'Übersicht 日本.csv'), expires_in_seconds: 3600 });
    expect(big).toMatchObject({
      filename: 'Übersicht 日本.csv',
      mime_type: 'text/csv',
      size_bytes: bytes.length,
      scope: null,
    });
    expect(Date.parse(big.expires_at) - Date.parse(big.created_at)).toBe(3_600_000);
    expect(sha256(await bytesOf(files.download(big.id)))).toBe(sha256(bytes));
    expect(await files.retrieveMetadata(big.id)).toEqual(big);

    const client = createClient({ url: tenant.http.url, apiKey: tenant.http.key });
    const page = await client.uploadFile({
      file: new File(['<script>'], "C:\\site\\it's.html", { type: 'text/html' }),
    });
    const response = await client.raw.downloadFile(page.id);
    expect(await response.text()).toBe('<script>');
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': "attachment; filename*=UTF-8''it%27s.html",
      'content-security-policy': expect.stringContaining('sandbox'),
      'x-content-type-options': 'nosniff',
    });
    const empty = await client.uploadFile({ file: new File([], '', { type: 'application/pdf' }) });
    expect([empty.filename, (await bytesOf(files.download(empty.id))).length]).toEqual(['unnamed.pdf', 0]);

    const listed = async (query) => {
      const ids = [];
      for await (const { id } of files.list(query)) ids.push(id);
      return ids;
    };
    expect(await listed({ limit: 1 })).toEqual([empty.id, page.id, big.id]);
    expect(await listed({ ids: [big.id, 'file_gone', page.id] })).toEqual([page.id, big.id]);
    await stack.sql("UPDATE files SET expires_at = now() - interval '1 second' WHERE id = $1", [page.id]);
    expect(await files.delete(big.id)).toEqual({ id: big.id, type: 'file_deleted' });
    expect(await listed({})).toEqual([empty.id]);
    for (const { id } of [big, page]) await expect(files.download(id)).rejects.toMatchObject({ status: 404 });
    expect(await rows('file_chunks', tenant)).toBe(1);

    const { paths } = await (await fetch(`${tenant.http.url}/openapi.json`)).json();
    expect(paths['/v1/files'].post.requestBody.content['multipart/form-data'].schema.properties.file.format).toBe(
      'binary',
    );
  });

  test('a repeat under one key stores one file, and other bytes under that key are refused', async () => {
    const tenant = await stack.tenant();
    const sent = (fill) => ({
      body: formOf('file', { a: Buffer.alloc(MB + 1, fill) }),
      headers: { 'idempotency-key': 'k' },
    });
    const [first, second] = await Promise.all([1, 1].map((fill) => tenant.http.call('uploadFile', sent(fill))));
    expect(second).toEqual(first);
    expect((await tenant.http.refusal('uploadFile', sent(2))).code).toBe('idempotency_key_reused');
    expect(await rows('files', tenant)).toBe(1);
  });

  test('a stalled upload holds no connection, is seen by nobody, and leaves nothing if it is cut or its key revoked', async () => {
    const tenant = await stack.tenant();
    const developer = await tenant.withRole('developer');
    const [cut, revoked] = [beginUpload(tenant.http, MB + 4096), beginUpload(developer, MB + 4096)];
    await eventually(async () => (await rows('file_chunks', tenant)) === 2);
    // A transaction that had written to these tables would still hold its lock on them.
    const locks = `SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
      WHERE datname = current_database() AND relation = 'file_chunks'::regclass AND mode = 'RowExclusiveLock'`;
    await eventually(async () => (await stack.sql(locks)).length === 0);
    expect((await tenant.http.call('listFiles')).data).toEqual([]);

    cut.sending.destroy();
    await tenant.http.call('deleteApiKey', { params: { id: developer.id } });
    revoked.end();
    expect((await revoked.reply()).error.details.error_code).toBe('unauthenticated');
    await eventually(async () => (await rows('files', tenant)) === 0);
    expect(await rows('file_chunks', tenant)).toBe(0);
  });

  test('a wrong form, a file that is too large and a full tenant are each told why', async () => {
    const tenant = await stack.tenant({ quotas: { storage_mb: 2 } });
    const { http } = tenant;
    for (const [sent, message] of [
      [{ body: { file: 'a' } }, /must be multipart/],
      [{ body: formOf('file', {}, { purpose: 'x' }) }, /file: is required/],
      [{ body: formOf('file', { a: 'a', b: 'b' }) }, /file: is given twice/],
      [{ body: formOf('upload', { a: Buffer.alloc(MB) }) }, /upload: .*field "file"/],
      [{ body: formOf('file', { a: 'a' }, { purpose: 'x' }) }, /has no field "purpose"/],
      [{ body: formOf('file', { a: 'a' }, { expires_in_seconds: '5' }) }, /expires_in_seconds: .*3600/],
      [{ body: formOf('file', { ['n'.repeat(501)]: 'a' }) }, /its name may have 500/],
      [{ body: `${HEAD}half`, headers: MULTIPART }, /not a whole/],
      [{ body: HEAD.slice(0, 20), headers: MULTIPART }, /not a whole/],
      [{ body: '', headers: MULTIPART }, /not a whole/],
      [{ body: 'x', headers: { 'content-type': 'multipart/form-data' } }, /Boundary not found/],
    ]) {
      expect(await http.refusal('uploadFile', sent)).toMatchObject({
        status: 400,
        message: expect.stringMatching(message),
      });
    }
    expect((await http.refusal('createSession', { body: formOf('file', { a: 'a' }) })).message).toMatch(/takes JSON/);

    const huge = beginUpload(http, 10, { 'content-length': 101 * MB });
    expect((await huge.reply()).error.message).toMatch(/PADDOCK_MAX_FILE_BYTES/);
    huge.sending.destroy();
    await once(huge.sending, 'close').catch(() => undefined);

    const full = await http.refusal('uploadFile', { body: formOf('file', { a: Buffer.alloc(5 * MB) }) });
    expect(full).toMatchObject({ status: 429, message: expect.stringContaining('storage_mb') });
    expect(await rows('files', tenant)).toBe(0);
    const racing = await Promise.allSettled([1, 2, 3, 4].map(() => upload(http, 'a', Buffer.alloc(0.9 * MB))));
    expect(racing.filter(({ status }) => status === 'fulfilled')).toHaveLength(2);
  });
});

describe('resources', () => {
  test('a token is sealed and can be replaced, and mount paths are checked', async () => {
    const tenant = await stack.tenant();
    const { http } = tenant;
    const { sessions } = officialClient(http);
    const file = { type: 'file', file_id: (await upload(http, 'a.txt', 'a')).id };
    const repository = {
      type: 'github_repository',
      url: 'https://git.example/acme/shop.git/',
      authorization_token: 'first-token',
    };
    const { id, resources } = await sessions.create({ resources: [repository, file] });
    expect(resources.map(({ mount_path }) => mount_path)).toEqual([
      '/workspace/shop',
      `/mnt/session/uploads/${file.file_id}`,
    ]);

    const sealed = async () =>
      (await stack.sql('SELECT sealed_token FROM repository_tokens WHERE session_id = $1', [id])).map(
        (row) => row.sealed_token,
      );
    const before = await sealed();
    const updated = await sessions.resources.update(resources[0].id, {
      session_id: id,
      authorization_token: 'second-token',
    });
    expect(await sealed()).toEqual([expect.not.stringContaining(before[0])]);
    const shown = [before, await sealed(), updated, await sessions.retrieve(id), await http.call('listAudit')];
    expect(JSON.stringify(shown)).not.toMatch(/(first|second)-token/);

    const theirs = await upload((await stack.tenant()).http, 'b.txt', 'b');
    for (const [body, message] of [
      [file, /overlaps the resource/],
      [{ ...file, mount_path: '/workspace/shop/a' }, /overlaps the resource at \/workspace\/shop/],
      [{ ...file, mount_path: '/etc/passwd' }, /cannot be in \/etc/],
      [{ ...file, mount_path: '/workspace' }, /would cover/],
      [{ ...file, mount_path: `${OUT}/a` }, /cannot be in/],
      [{ ...file, mount_path: '/mnt/skills/a' }, /among the skills/],
      [{ ...file, mount_path: '../a' }, /no "\.\."/],
      [{ ...file, file_id: theirs.id }, /no file with the id/],
      [{ ...repository, mount_path: '/tmp/shop' }, /must be inside \/workspace/],
      [{ ...repository, url: 'git@git.example:acme/shop.git' }, /url: must be the HTTPS address/],
      [{ ...repository, url: 'https://me:pw@git.example/a' }, /send authorization_token/],
      [{ ...repository, checkout: { type: 'branch', name: '--upload-pack=x' } }, /checkout.name/],
    ]) {
      expect((await http.refusal('addResource', { params: { id }, body })).message).toMatch(message);
    }
    const store = {
      type: 'memory_store',
      memory_store_id: (await http.call('createMemoryStore', { body: { name: 'S' } })).id,
    };
    const attached = await http.call('addResource', { params: { id }, body: store });
    expect((await http.refusal('addResource', { params: { id }, body: store })).message).toMatch(/attached already/);
    await sessions.resources.delete(attached.id, { session_id: id });
    const token = { params: { id, resource: resources[1].id }, body: { authorization_token: 't' } };
    expect((await http.refusal('updateResource', token)).message).toMatch(/only a repository/);

    const added = await sessions.resources.add(id, { ...file, mount_path: 'in/a.txt' });
    expect(await sessions.resources.retrieve(added.id, { session_id: id })).toMatchObject({
      mount_path: '/mnt/session/uploads/in/a.txt',
    });
    await sessions.resources.delete(resources[0].id, { session_id: id });
    const left = [];
    for await (const resource of sessions.resources.list(id, { limit: 1 })) left.push(resource);
    expect([left, await sealed()]).toEqual([[resources[1], added], []]);
  });

  test('files are mounted read-only, and follow what is added and deleted between turns', async () => {
    const tenant = await stack.tenant();
    const { http } = tenant;
    const bytes = randomBytes(MB + 1);
    const [data, notes] = [await upload(http, 'data.bin', bytes), await upload(http, 'notes.md', 'Remember.')];
    const place = `/mnt/session/uploads/${data.id}`;
    stack.model.script(bash(`sha256sum ${place}; echo >${place}`), says('Done.'));
    const session = await tenant.start('go', { resources: [{ type: 'file', file_id: data.id }] });
    await session.ended();
    expect(stack.model.requests[0].system).toContain(`${place}: "data.bin"`);

    await http.call('deleteFile', { params: { id: data.id } });
    await http.call('addResource', {
      params: session.params,
      body: { type: 'file', file_id: notes.id, mount_path: '/workspace/notes.md' },
    });
    stack.model.script([calls('read', { file_path: 'notes.md' }), bash(`cat ${place}`)], says('Done.'));
    await session.send('again');
    await session.ended();
    expect((await session.results()).map(({ text }) => text)).toEqual([
      expect.stringMatching(new RegExp(`${sha256(bytes)}[^]*Read-only file system`)),
      expect.stringContaining('Remember.'),
      expect.stringContaining('No such file'),
    ]);
    expect(await session.events('notice')).toContainEqual(
      expect.objectContaining({ code: 'not_mounted', message: expect.stringContaining(data.id) }),
    );
  });
});

describe('messages', () => {
  const PDF = Buffer.from('%PDF-1.4\nnot much of one\n%%EOF');
  const from = ({ id }) => ({ type: 'file', file_id: id });
  const message = (...content) => ({ type: 'user.message', content });

  test.each(['anthropic', 'openai', 'google', 'openai_compatible'])(
    'images and documents reach a model of %s',
    async (provider) => {
      const tenant = await stack.tenant({ provider });
      const image = await upload(tenant.http, 'no-extension', Buffer.from(PIXEL_PNG, 'base64'));
      const pdf = await upload(tenant.http, 'report.pdf', PDF);
      const sent = message(
        { type: 'image', source: from(image) },
        { type: 'document', source: from(pdf) },
        {
          type: 'document',
          source: from(await upload(tenant.http, 'notes.txt', Buffer.from('\ufeffGrüße', 'utf16le'))),
        },
        {
          type: 'document',
          title: 'T',
          context: 'C',
          source: { type: 'text', media_type: 'text/plain', data: 'a</document>b' },
        },
      );
      stack.model.script(says('Seen.'));
      const session = await tenant.session();
      const [event] = await session.post(sent);
      await tenant.http.call('deleteFile', { params: { id: pdf.id } });
      expect(event.content).toEqual(sent.content);
      expect(await session.ended()).toMatchObject({ outcome: 'completed' });

      const [{ messages, body }] = stack.model.requests;
      expect(messages[0].images).toEqual([{ mediaType: 'image/png', data: PIXEL_PNG }]);
      expect(messages[0].text).toContain('<document title="notes.txt">\nGrüße\n</document>');
      expect(messages[0].text).toContain('<document title="T" context="C">\na<\\/document>b\n</document>');
      expect(JSON.stringify(body)).toMatch(new RegExp(`application/pdf.{1,12}${PDF.toString('base64').slice(0, 30)}`));
    },
  );

  test('a URL is fetched once, past the address check and the policy, and within the limits', async () => {
    const asked = [];
    const server = createServer(({ url }, response) => {
      asked.push(url);
      const location = { '/moved': '/pixel', '/barred': `http://localhost:${server.address().port}/pixel` }[url];
      const body = { '/pixel': Buffer.from(PIXEL_PNG, 'base64'), '/large': Buffer.alloc(6 * MB) }[url];
      response.writeHead(location ? 302 : body ? 200 : 404, location && { location }).end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const host = `127.0.0.1:${server.address().port}`;
    const image = (path) => message({ type: 'image', source: { type: 'url', url: `http://${host}${path}` } });
    const refusal = async (http, params, path) =>
      (await http.refusal('sendEvents', { params, body: { events: [image(path)] } })).message;
    try {
      const policy = { default: 'allow', network: { allowed_hosts: ['127.0.0.1'] } };
      const tenant = await stack.tenant({ policy, quotas: { private_hosts: [host] } });
      stack.model.script(says('Seen.'));
      const session = await tenant.session({ initial_events: [image('/moved')] });
      await session.ended();
      expect(stack.model.requests[0].messages[0].images).toEqual([{ mediaType: 'image/png', data: PIXEL_PNG }]);
      expect(await refusal(tenant.http, session.params, '/none')).toMatch(/source.url: cannot be fetched.*404/);
      expect(await refusal(tenant.http, session.params, '/large')).toMatch(/PADDOCK_MAX_IMAGE_BYTES/);
      expect(await refusal(tenant.http, session.params, '/barred')).toMatch(/localhost is ruled out/);
      expect(await refusal(await tenant.withRole('approver'), session.params, '/pixel')).toMatch(/developer/);
      const other = await (await stack.tenant()).session();
      expect(await refusal(other.http, other.params, '/pixel')).toMatch(/private_hosts/i);
      expect(asked).toEqual(['/moved', '/pixel', '/none', '/large', '/barred']);
    } finally {
      server.close();
      server.closeAllConnections();
    }
  });

  test('a file that cannot be used in one is refused with the remedy', async () => {
    const tenant = await stack.tenant();
    const { params } = await tenant.session();
    const binary = from(await upload(tenant.http, 'a.xlsx', Buffer.from('PK\x03\x04\0\0')));
    const large = from(await upload(tenant.http, 'large.txt', Buffer.alloc(6 * MB, 'a')));
    const theirs = from(await upload((await stack.tenant()).http, 'b.txt', 'b'));
    for (const [content, text] of [
      [[{ type: 'image', source: binary }], /content\[0].source.file_id: is not an image/],
      [[{ type: 'document', source: binary }], /neither a PDF nor text.*Mount it/],
      [[{ type: 'image', source: large }], /PADDOCK_MAX_IMAGE_BYTES/],
      [Array(6).fill({ type: 'document', source: large }), /content\[5].*PADDOCK_MAX_BODY_BYTES/],
      [[{ type: 'document', source: theirs }], /no file with the id/],
    ]) {
      expect(
        (await tenant.http.refusal('sendEvents', { params, body: { events: [message(...content)] } })).message,
      ).toMatch(text);
    }
  });
});

describe('outputs', () => {
  const outputsOf = async (http, id) => {
    const { data } = await officialClient(http).files.list({ scope_id: id });
    return Object.fromEntries(data.map((file) => [file.filename, file]));
  };

  test('they are there when the turn ends, are replaced only when they change, and go with their session', async () => {
    const tenant = await stack.tenant();
    const { http } = tenant;
    const { files } = officialClient(http);
    await upload(http, 'unrelated.txt', 'a');
    stack.model.script(
      bash(`cd ${OUT}; mkdir charts; echo one >report.md; : >' -empty '; head -c 4500000 /dev/urandom >charts/é.png; sha256sum <charts/é.png
        ln -s /etc/passwd link; ln -s /etc folder; mkfifo pipe; truncate -s 101M huge; echo >$'new\\nline'`),
      says('Done.'),
    );
    const session = await tenant.start('go');
    await session.ended();
    const first = await outputsOf(http, session.id);
    expect(Object.keys(first).toSorted()).toEqual([' -empty ', 'charts/é.png', 'report.md']);
    expect(first['report.md']).toMatchObject({
      mime_type: 'text/markdown',
      scope: { type: 'session', id: session.id },
    });
    expect((await session.results())[0].text).toContain(
      sha256(await bytesOf(files.download(first['charts/é.png'].id))),
    );
    const { message } = (await session.events('notice')).find(({ code }) => code === 'outputs_skipped');
    for (const reason of [
      '"link", because it is a link',
      '"folder"',
      '"pipe"',
      'PADDOCK_MAX_FILE_BYTES',
      'control character',
    ])
      expect(message).toContain(reason);

    const thinking = hold();
    stack.model.script(calls('write', { file_path: `${OUT}/report.md`, content: 'two' }), [thinking, says('Late.')]);
    await session.send('again');
    await stack.model.requestAt(3);
    await session.interrupt();
    expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
    const second = await outputsOf(http, session.id);
    expect(second).toEqual({ ...first, 'report.md': expect.objectContaining({ size_bytes: 3 }) });
    expect((await session.events('outputs.collected')).at(-1).file_ids).toEqual([second['report.md'].id]);
    expect(await (await files.download(second['report.md'].id)).text()).toBe('two');

    await http.call('deleteSession', { params: session.params });
    expect([await rows('files', tenant), await rows('file_chunks', tenant)]).toEqual([1, 1]);
  });

  test('collecting that is cut short goes on where it stopped', async () => {
    const tenant = await stack.tenant();
    const blocker = new pg.Client(stack.database.url);
    await blocker.connect();
    stack.model.script(
      bash(`cd ${OUT}; head -c 9M /dev/zero >older; touch -d yesterday older; touch empty`),
      says('Done.'),
    );
    const session = await tenant.session();
    let early;
    try {
      // An empty file has no chunk, so only the second one waits.
      await blocker.query('BEGIN; LOCK TABLE file_chunks IN SHARE MODE');
      await session.send('go');
      await eventually(async () => (early = (await outputsOf(tenant.http, session.id)).empty) !== undefined);
      await session.interrupt();
    } finally {
      await blocker.end();
    }
    await session.ended();
    const { empty, older } = await outputsOf(tenant.http, session.id);
    expect([empty, older.size_bytes, await rows('files', tenant)]).toEqual([early, 9 * MB, 2]);
    expect(await session.events('outputs.collected')).toMatchObject([{ file_ids: [early.id, older.id] }]);
  });

  test("the manual's example runs as it is written", async () => {
    const { http } = await stack.tenant();
    const root = new URL('../../', import.meta.url);
    const [, example] = /```js\n([^]*?)```/.exec(readFileSync(new URL('docs/files.md', root), 'utf8'));
    writeFileSync(join(scratchRoot(), 'sales.csv'), '2\n3\n');
    stack.model.script(bash(`echo $(($(paste -sd+ /mnt/session/uploads/sales.csv))) >${OUT}/sum.txt`), says('Done.'));
    const program = `process.chdir(${JSON.stringify(scratchRoot())});\n${example}`;
    const env = { PADDOCK_URL: http.url, PADDOCK_API_KEY: http.key };
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
      cwd: root,
      env,
    });
    expect(stdout).toBe('sum.txt 5\n\n');
  });

  test("a run whose outputs do not fit the tenant's storage completes, and warns", async () => {
    const tenant = await stack.tenant({ quotas: { storage_mb: 1 } });
    stack.model.script(bash(`head -c 3M /dev/zero >${OUT}/big`), says('Done.'));
    expect(await tenant.http.call('createRun', { body: { goal: 'go', wait: true } })).toMatchObject({
      status: 'completed',
      warnings: [expect.stringContaining('storage_mb')],
    });
    expect(await rows('files', tenant)).toBe(0);
  });
});
