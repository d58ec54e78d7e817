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
