/** A sink's keys, as a pipeline file has them. */
export type Settings = { [key: string]: Setting };
export type Setting = string | string[] | Settings;

export interface HookSettings {
  settings: Settings;
  is_complete: boolean;
}

export interface PreviewRequest {
  method: string;
  url: string;
  headers: { name: string; value: string }[];
  body: string;
  body_is_cut: boolean;
  events: number;
  ts_ms: number;
}

export interface Preview {
  read: number;
  matched: number;
  skipped: number;
  failed: number;
  skips: { reason: string; count: number; text: string }[];
  from_ms: number | null;
  to_ms: number | null;
  request_count: number;
  requests: PreviewRequest[];
  errors: { message: string; fix: string }[];
  notes: string[];
}

export interface DraftProblem {
  setting: string | null;
  character: number | null;
  message: string;
  fix: string;
}

export interface PreviewAnswer {
  preview: Preview | null;
  problem: DraftProblem | null;
}
