export type State = 'starting' | 'preparing' | 'copying' | 'streaming' | 'retrying' | 'paused' | 'failed';
export type Tone = 'good' | 'busy' | 'idle' | 'warn' | 'bad';
export type Kind = 'source' | 'sink';

export type Level = 'ok' | 'idle' | 'busy' | 'unknown' | 'warning' | 'critical';

export interface Health {
  level: Level;
  label: string;
  problems: { level: Level; kind: string; message: string; fix: string }[];
}

export interface Gap {
  id: string;
  tables: string[];
  from: string | null;
  to: string;
  reason: string;
  text: string;
  keys: unknown[];
}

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
  health: Health;
  delays?: { message: string; fix: string | null; passing: boolean }[];
  lag_seconds: number | null;
  events: number;
  rate: number | null;
  nodes: number[];
  recent_errors: { time_ms: number; message: string; fix: string | null }[];
  warnings: string[];
  tables: TableStatus[];
}

export interface Source extends Worker {
  wal_held_bytes: number | null;
  copies?: { message: string }[];
  row_store_bytes?: number | null;
  copy?: { rows: number; rows_expected: number; rows_per_second: number; seconds_left: number | null } | null;
}

export interface Sink extends Worker {
  target: string;
  target_title?: string;
  target_family?: string;
  from: string[];
  lag_events: number | null;
  dead_letters?: number;
  next_attempt?: string | null;
  gaps?: Gap[];
  requests?: { count: number; failed: number; median_seconds: number; p99_seconds: number };
  reply?: string;
}

export interface Status {
  sources: Source[];
  sinks: Sink[];
  health: Health;
  warnings: string[];
}

export interface Point {
  time_ms: number;
  rate: number | null;
  lag_events?: number | null;
  lag_seconds?: number | null;
  wal_held_bytes?: number | null;
}
