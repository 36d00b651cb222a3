// What the page and the server send each other. docs/reference.md describes it.

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

export interface Change {
  range: Range;
  text: string;
}

export interface Edit extends Change {
  textDocument: { uri: string };
  summary: string;
  remaining: number;
}

export interface Command {
  command: string;
  arguments: unknown[];
}

export interface Offered {
  title: string;
  uri: string;
  language: string;
  before: string;
  after: string;
  hint: string;
  languages: string[];
}

export interface Start {
  documents: Offered[];
  model: string;
  mostCharacters: number;
  settings: Settings;
  texts: Record<string, string | undefined>;
}

export interface Settings {
  model?: string;
  minConfidence?: number;
}

export interface Status {
  state: string;
  model: string;
  message: string;
}

export interface Progress {
  kind: "begin" | "report" | "end";
  percentage?: number;
}

export interface Headline {
  reason: string;
  cause: string;
  remedy: string;
}

export interface Explanation {
  headline?: Headline;
  reason: string;
  message: string;
  latencyMs: number | null;
  promptTokens: number | null;
  reusedTokens: number | null;
  tokensPerSecond: number | null;
  minConfidence: number;
  nextEdit: { reason: string; message: string; confidence: number | null };
}

export interface Piece {
  text: string | null;
  probability: number;
  confidence: number;
  bar: number;
  fate: "shown" | "gated" | "unused";
}

export interface PromptPart {
  kind: string;
  text: string | null;
}

export interface CatalogEntry {
  name: string;
  licence: string;
  summary: string;
}

/** Each request's result. */
export interface Results {
  initialize: unknown;
  "workspace/executeCommand": unknown;
  "textDocument/inlineCompletion": { insertText: string; range: Range; command: Command }[];
  "textDocument/copilotInlineEdit": { edits: Edit[] };
  "smol/explain": Explanation;
  "smol/models": CatalogEntry[];
  "smol/pieces": Piece[];
  "smol/prompt": { parts: PromptPart[] };
}

/** The params of each message that the server starts, and the page handles. */
export interface Incoming {
  "smol/status": Status;
  "smol/suggestionGrew": { position: Position };
  "$/progress": { value: Progress };
  "window/showMessage": { message: string };
  "workspace/configuration": unknown;
}

export interface Message {
  id?: number | string;
  method?: string;
  params?: unknown;
  result?: unknown;
}
