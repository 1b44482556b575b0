import { Counter, Gauge } from 'prom-client';

export const transactions = new Gauge({
  name: 'paddock_postgres_transactions',
  help: 'Transactions that are under way or waiting for a connection.',
});

export const outages = new Counter({
  name: 'paddock_postgres_outages_total',
  help: 'Transactions that failed because Postgres was away or busy.',
});
