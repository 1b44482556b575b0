import { parseRetryAfter } from './retry-after.ts';

const date = 'Sun, 06 Nov 1994 08:49:00 GMT';

test.each([
  [{}, undefined],
  [{ 'retry-after': '1.5' }, 1500],
  [{ 'retry-after': '-1' }, undefined],
  [{ 'retry-after': 'soon' }, undefined],
  [{ 'retry-after': '3', 'retry-after-ms': '20' }, 20],
  [{ 'retry-after': 'Sun, 06 Nov 1994 08:49:37 GMT', date }, 37_000],
  [{ 'retry-after': 'Sunday, 06-Nov-94 08:49:37 GMT', date }, 37_000],
  [{ 'retry-after': 'Sun Nov  6 08:49:37 1994', date }, 37_000],
  [{ 'retry-after': date }, 0],
])('the headers %j ask for a wait of %s ms', (headers, wait) => {
  expect(parseRetryAfter(new Headers(headers))).toBe(wait);
});
