import { expect, test } from '@jest/globals';
import { parseImage } from './images.ts';

const DIGEST = `sha256:${'a'.repeat(64)}`;

test.each([
  ['node', 'registry-1.docker.io', 'library/node', 'latest'],
  ['node:22.1', 'registry-1.docker.io', 'library/node', '22.1'],
  ['docker.io/team/app', 'registry-1.docker.io', 'team/app', 'latest'],
  ['localhost/app', 'localhost', 'app', 'latest'],
  [`registry.example:5000/a/b__c:v1@${DIGEST}`, 'registry.example:5000', 'a/b__c', DIGEST],
])('%s is read as Docker reads it', (name, host, repository, version) => {
  expect(parseImage(name)).toMatchObject({ host, repository, version });
});

test.each([
  '',
  'Node',
  'node:',
  '-node',
  'node 22',
  'node\n',
  'node@sha256:abc',
  'https://registry.example/app',
  'me:secret@registry.example/app',
  'registry.example/../app',
  'registry.example:99999/app',
])('%j names no image', (name) => expect(parseImage(name)).toBeNull());
