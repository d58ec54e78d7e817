// The answers of the HTTP API, as far as the console reads them. docs/reference/openapi.yaml describes each field.

export type State = 'starting' | 'copying' | 'streaming' | 'retrying' | 'paused' | 'failed';
export type Tone = 'good' | 'busy' | 'idle' | 'warn' | 'bad';
export type Kind = 'source' | 'sink';

export interface TableStatus {
  name: string;
  state: State;
  error: string | null;
  topic?: string | null;
  rows_copied?: number;
  rows_expected?: number;
}

export interface Worker {
  name: string;
  pipeline: string;
  state: State;
  error: string | null;
  standby: boolean;
  events: number;
  rate: number | null;
  nodes: number[];
  recent_errors: { time_ms: number; message: string; fix: string | null }[];
  warnings: string[];
  tables: TableStatus[];
}

export interface Source extends Worker {
  wal_held_bytes: number | null;
  row_store_bytes?: number | null;
  copy?: { rows: number; rows_expected: number; rows_per_second: number; seconds_left: number | null } | null;
}

export interface Sink extends Worker {
  target: string;
  target_title?: string;
  target_family?: string;
  from: string[];
  lag_events: number | null;
  lag_seconds: number | null;
  dead_letters?: number;
  next_attempt?: string | null;
  gaps?: { text: string }[];
}

export interface Status {
  sources: Source[];
  sinks: Sink[];
  warnings: string[];
}

export interface Point {
  time_ms: number;
  rate: number | null;
  lag_events?: number | null;
  lag_seconds?: number | null;
  wal_held_bytes?: number | null;
}

export interface Topic {
  name: string;
  internal: boolean;
  partitions: number;
  replicas: number;
  offline: number;
  under_replicated: number;
  records: number | null;
  written: number | null;
}

export interface Partition {
  partition: number;
  leader: number | null;
  replicas: number[];
  in_sync: number[];
}

export interface Column {
  name: string;
  type: string;
  key: boolean;
}

export interface TopicDetail {
  name: string;
  partitions: (Partition & { first_offset: number | null; end_offset: number | null })[];
  settings: Record<string, string>;
  table: { name: string; version: number; columns: Column[] } | null;
}

export interface Bytes {
  bytes: number;
  cut: boolean;
  text?: string;
  base64?: string;
}

export interface KafkaRecord {
  partition: number;
  offset: number;
  timestamp_ms: number | null;
  key: Bytes | null;
  value: Bytes | null;
  header_count: number;
  headers: { name: Bytes; value: Bytes | null }[];
}

export interface RecordPage {
  records: KafkaRecord[];
  older: string;
  newer: string;
  has_older: boolean;
  has_newer: boolean;
  scanned: number;
  undecided: number;
  undecided_reason: string | null;
  removed: number;
}

export interface Group {
  name: string;
  state: string;
  members: number | null;
  topics: number | null;
  lag: number | null;
}

export interface GroupDetail {
  name: string;
  state: string;
  assignor: string | null;
  coordinator: number | null;
  lag: number | null;
  members: { id: string; instance: string | null; client_id: string; host: string; partitions: number }[];
  partitions: {
    topic: string;
    partition: number;
    committed: number | null;
    end_offset: number | null;
    lag: number | null;
    member: string | null;
  }[];
}

export interface ClusterNode {
  id: number;
  roles: string[];
  state: string;
  draining: boolean;
  quorum: string | null;
  address: string | null;
  rack: string | null;
  leaders: number;
  replicas: number;
  in_sync: number;
}

export interface Cluster {
  cluster_id: string | null;
  node_id: number;
  leader: number | null;
  term: number;
  voters: number[];
  nodes: ClusterNode[];
  partitions: { total: number; offline: number; below_minimum: number; under_replicated: number; moving: number };
  warnings: string[];
}

export interface PartitionMap {
  brokers: { id: number; address: string }[];
  topics: { name: string; partitions: Partition[] }[];
}

export interface DeadLetter {
  id: string;
  topic: string;
  partition: number;
  offset: number;
  attempts: number;
  error: string;
  response: { status: number; body: string } | null;
  ts_ms: number;
  value?: string;
  value_base64?: string;
}

/** The part of the address after the `#`. `signal` aborts when the page is left. */
export interface Route {
  args: string[];
  query: URLSearchParams;
  signal: AbortSignal;
}
