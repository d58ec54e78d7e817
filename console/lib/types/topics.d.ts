export interface Topic {
  name: string;
  internal: boolean;
  partitions: number;
  replicas: number;
  offline: number;
  under_replicated: number;
  stale: boolean;
  records: number | null;
  records_at_least: number;
  written: number | null;
}

export interface Partition {
  partition: number;
  leader: number | null;
  replicas: number[];
  in_sync: number[];
  stale: boolean;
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
