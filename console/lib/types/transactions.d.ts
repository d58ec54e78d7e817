export interface Transaction {
  id: string | null;
  state: 'ongoing' | 'committing' | 'aborting' | 'hanging' | 'unknown';
  producer_id: number;
  started_ms: number | null;
  age_ms: number;
  timeout_ms: number | null;
  partitions: { topic: string; partition: number; first_offset: number | null }[];
}
