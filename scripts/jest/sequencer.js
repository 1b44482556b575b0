import Sequencer from '@jest/test-sequencer';

/** A file runs with the first group that it matches. The long files of the first groups mix computing with waiting. */
const GROUPS = [
  /\/(dashboard\/sessions|crashes|webhooks)\./,
  /\/tests\/.*(dashboard|queue|scale|cli|chaos)/,
  /\/tests\/(?!approvals\/policy-turns|members\/oidc)/,
  // Those two change the operator's rows, after which their stack cannot be reused.
  /\/tests\//,
  /\/(libs\/(tools|sandbox|policy)|apps\/cli\/devices)\//,
  /./,
];
const groupOf = ({ path }) => GROUPS.findIndex((pattern) => pattern.test(path));

/** Runs long files first, so that none is left to run alone. With no earlier run to go by, Jest would judge by their size. */
export default class LongFirst extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).toSorted((a, b) => groupOf(a) - groupOf(b));
  }
}
