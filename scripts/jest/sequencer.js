import Sequencer from '@jest/test-sequencer';

// Each rank mixes files that compute with files that wait.
const RANKS = [
  /\/(dashboard\/sessions|crashes|webhooks)\./,
  /\/tests\/.*(dashboard|queue|scale|cli|chaos)/,
  /\/tests\//,
  /./,
];
const rank = ({ path }) => RANKS.findIndex((pattern) => pattern.test(path));

/** Long files first, so that none is left to run alone. With no earlier run to go by, Jest would judge by their size. */
export default class LongFirst extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).toSorted((a, b) => rank(a) - rank(b));
  }
}
