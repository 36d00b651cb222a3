// Asks the server for a next edit, and tells it of other servers' errors near the cursor.

import * as vscode from "vscode";
import type { LanguageClient, Range } from "vscode-languageclient/node";

const LINES_AROUND = 2;

export interface Edit {
  uri: vscode.Uri;
  /** Neither is known for a closed file. */
  document?: vscode.TextDocument;
  version: number | null;
  range: vscode.Range;
  text: string;
  /** It is only a place to go to. */
  isJump: boolean;
  /** With one, Tab makes the edit from wherever the cursor is. */
  summary: string;
  remaining: number;
  mayBeMore: boolean;
}

type Item = Omit<Edit, "uri" | "document" | "version" | "range"> & {
  textDocument: { uri: string; version: number | null };
  range: Range;
};

export function errorsNear(document: vscode.TextDocument, { line }: vscode.Position): vscode.Diagnostic[] {
  return vscode.languages
    .getDiagnostics(document.uri)
    .filter((each) => each.severity === vscode.DiagnosticSeverity.Error)
    .filter((each) => Math.abs(each.range.start.line - line) <= LINES_AROUND);
}

export async function requestEdit(
  client: LanguageClient,
  asked: vscode.TextDocument,
  position: vscode.Position,
  { isInvoked, errors }: { isInvoked: boolean; errors: vscode.Diagnostic[] },
  token: vscode.CancellationToken,
): Promise<Edit | undefined> {
  const convert = client.code2ProtocolConverter;
  const diagnostics = errors.map(({ range, message }) => ({ range: convert.asRange(range), message }));
  const params = {
    textDocument: convert.asVersionedTextDocumentIdentifier(asked),
    position: convert.asPosition(position),
    context: { triggerKind: isInvoked ? 1 : 2, diagnostics },
  };
  const [item] = (await client.sendRequest<{ edits: Item[] }>("textDocument/copilotInlineEdit", params, token)).edits;
  if (!item) {
    return undefined;
  }
  const { version } = item.textDocument;
  const uri = client.protocol2CodeConverter.asUri(item.textDocument.uri);
  const opened = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
  const document = version === null ? undefined : opened;
  const range = client.protocol2CodeConverter.asRange(item.range);
  return version === null || document?.version === version ? { ...item, uri, document, version, range } : undefined;
}
