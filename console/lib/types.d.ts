// The answers of the HTTP API, as far as the console reads them. docs/reference/openapi.yaml describes each field.

export * from './types/cluster.js';
export * from './types/letters.js';
export * from './types/records.js';
export * from './types/status.js';
export * from './types/topics.js';
export * from './types/transactions.js';

/** The part of the address after the `#`. `signal` aborts when the page is left. */
export interface Route {
  args: string[];
  query: URLSearchParams;
  signal: AbortSignal;
}
