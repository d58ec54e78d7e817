export interface Bytes {
  bytes: number;
  cut: boolean;
  text?: string;
  base64?: string;
}

/** A side is null for NULL, and absent if the event does not hold it. */
export interface ChangedColumn {
  name: string;
  type?: string;
  key?: boolean;
  changed: boolean;
  before?: Bytes | null;
  after?: Bytes | null;
}

export interface Change {
  op: 'insert' | 'update' | 'delete' | 'truncate' | 'read';
  id: string;
  columns: ChangedColumn[];
}

/** A key or a value that starts as Avro does in Confluent's framing. */
export interface AvroPart {
  schema_id: number;
  json?: Bytes;
  error?: string;
}

export interface KafkaRecord {
  partition: number;
  offset: number;
  timestamp_ms: number | null;
  key: Bytes | null;
  value: Bytes | null;
  header_count: number;
  headers: { name: Bytes; value: Bytes | null }[];
  change?: Change;
  change_error?: string;
  avro?: { key?: AvroPart; value?: AvroPart };
}

export interface RecordPage {
  records: KafkaRecord[];
  older: string;
  newer: string;
  has_older: boolean;
  has_newer: boolean;
  older_offsets: number;
  newer_offsets: number;
  witness: string | null;
  replaced: boolean;
  scanned: number;
  undecided: number;
  undecided_reason: string | null;
  removed: number;
}
