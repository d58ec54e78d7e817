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
