export interface DeadLetter {
  number: number;
  id: string;
  topic: string;
  table: string | null;
  operation: string | null;
  key: string | null;
  partition: number;
  offset: number;
  attempts: number;
  error: string;
  response: { status: number; body: string } | null;
  ts_ms: number;
  supplement?: string;
  value?: string;
  value_base64?: string;
}

export interface DeadLetterPage {
  total: number;
  matching: number;
  below: number;
  can_retry: boolean;
  letters: DeadLetter[];
}

export interface SettledLetters {
  count: number;
  events: number;
  waiting?: string | null;
}
