export interface Session {
  authentication: boolean;
  user: string | null;
  role: 'client' | 'reader' | 'admin' | null;
  method: 'session' | 'password' | 'certificate' | null;
  expires_ms: number | null;
  ended: string | null;
}

export interface AuditEntry {
  id: string;
  time_ms: number;
  user: string | null;
  host: string | null;
  forwarded_for: string | null;
  node: string;
  action: string;
  subject: string | null;
  details: Record<string, unknown>;
  outcome: 'done' | 'refused' | 'failed' | 'unknown';
  error: string | null;
  waiting: boolean;
}

export interface AuditPage {
  entries: AuditEntry[];
  next: string | null;
  warnings: string[];
}
