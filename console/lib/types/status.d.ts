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
