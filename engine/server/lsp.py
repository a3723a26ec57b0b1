"""The language server: the protocol around an `Editor`."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from engine.api.editing.diagnostics import Diagnostic
from engine.api.editing.editor import Editor
from engine.api.editing.outline import Part
from engine.api.editing.places import Edit, Point, Span
from engine.errors import UsageError

# Changes that come closer together than this are checked once.
_PAUSE_SECONDS = 0.01
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}
_ITEM, _SYMBOL = types.CompletionItemKind, types.SymbolKind
_KINDS = {
    "key": (_ITEM.Property, _SYMBOL.Key),
    "value": (_ITEM.EnumMember, _SYMBOL.Constant),
    "operation": (_ITEM.Method, _SYMBOL.Function),
    "script": (_ITEM.Module, _SYMBOL.Module),
    "connection": (_ITEM.Interface, _SYMBOL.Interface),
    "variable": (_ITEM.Variable, _SYMBOL.Variable),
    "function": (_ITEM.Function, _SYMBOL.Function),
    "filter": (_ITEM.Function, _SYMBOL.Function),
    "step": (_ITEM.Event, _SYMBOL.Event),
}


class Server:
    def __init__(self) -> None:
        self._server = LanguageServer("studiolo", version("studiolo"), types.TextDocumentSyncKind.Full)
        self._editor = Editor()
        # Each open file's address as the client writes it, which may be through a link.
        self._uris: dict[Path, str] = {}
        self._lines: dict[Path, list[str]] = {}
        self._published: dict[Path, list[Diagnostic]] = {}
        self._pending: asyncio.TimerHandle | None = None
        fixes = types.CodeActionOptions([types.CodeActionKind.QuickFix])
        features: list[tuple[str, Any, Any]] = [
            (types.INITIALIZED, self._begin, None),
            (types.TEXT_DOCUMENT_DID_OPEN, self._take_text, None),
            (types.TEXT_DOCUMENT_DID_CHANGE, self._take_text, None),
            (types.TEXT_DOCUMENT_DID_CLOSE, self._close, None),
            (types.TEXT_DOCUMENT_DID_SAVE, self._read_disk, None),
            (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._read_disk, None),
            (types.TEXT_DOCUMENT_CODE_ACTION, self._fixes, fixes),
            (types.TEXT_DOCUMENT_COMPLETION, self._complete, types.CompletionOptions(["$", "{", ":", ">", "|", " "])),
            (types.TEXT_DOCUMENT_HOVER, self._hover, None),
            (types.TEXT_DOCUMENT_DEFINITION, self._definition, None),
            (types.TEXT_DOCUMENT_REFERENCES, self._references, None),
            (types.TEXT_DOCUMENT_PREPARE_RENAME, self._prepare_rename, None),
            (types.TEXT_DOCUMENT_RENAME, self._rename, None),
            (types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, self._outline, None),
        ]
        for method, handler, options in features:
            self._offer(method, handler, options)

    def serve(self) -> None:
        self._server.start_io()

    def _offer(self, method: str, handler: Any, options: Any) -> None:
        def handle(params: Any) -> Any:
            self._lines.clear()
            try:
                return handler(params)
            except UsageError as refusal:
                raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed) from None

        self._server.feature(method, options)(handle)

    def _begin(self, params: types.InitializedParams) -> None:
        workspace, abilities = self._server.workspace, self._server.client_capabilities.workspace
        uris = [folder.uri for folder in workspace.folders.values()] or [workspace.root_uri]
        self._editor.folders = [_path(uri) for uri in uris if uri]
        if abilities and (watching := abilities.did_change_watched_files) and watching.dynamic_registration:
            watchers = [types.FileSystemWatcher("**/*.{yaml,yml,json,jb,js,py}")]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self._server.client_register_capability(types.RegistrationParams([registration]))

    def _take_text(self, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        if (uri := params.text_document.uri).startswith("file:"):
            self._uris[path := _path(uri)] = uri
            self._editor.set_text(path, self._server.workspace.get_text_document(uri).source)
            self._check_soon(path)

    def _close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._editor.set_text(_path(params.text_document.uri), None)
        self._check_soon()

    def _read_disk(self, params: object) -> None:
        self._editor.forget_disk()
        self._check_soon()

    def _check_soon(self, changed: Path | None = None) -> None:
        if self._pending:
            self._pending.cancel()
        if changed in self._published:
            # The client drops or moves the marks of a text that has changed, so it gets them again in any case.
            self._published[changed] = [Diagnostic(Span(changed, Point(0, 0), Point(0, 0)), "", "", None)]
        self._pending = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish)

    def _publish(self) -> None:
        self._lines.clear()
        found = self._editor.diagnostics()
        for path in {**found, **self._published}:
            if (now := found.get(path, [])) != self._published.get(path):
                described = list(map(self._diagnostic, now))
                self._server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(self._uri(path), described)
                )
        self._published = found

    def _fixes(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        path, first, last = _path(params.text_document.uri), params.range.start.line, params.range.end.line
        return [
            types.CodeAction(
                f'Write "{one.fix.text}"',
                types.CodeActionKind.QuickFix,
                [self._diagnostic(one)],
                is_preferred=True,
                edit=self._edit([one.fix]),
            )
            for one in self._editor.diagnostics().get(path, ())
            if one.fix and first <= one.span.start.line <= last
        ]

    def _complete(self, params: types.CompletionParams) -> list[types.CompletionItem]:
        path, point = self._place(params)
        choices, before, after = self._editor.complete(path, point)
        replaced = self._range(
            Span(path, Point(point.line, point.column - before), Point(point.line, point.column + after))
        )
        return [
            types.CompletionItem(
                one.label,
                kind=_KINDS[one.kind][0],
                detail=one.detail or None,
                documentation=_markdown(one.about) if one.about else None,
                filter_text=one.label,
                text_edit=types.TextEdit(replaced, one.text or one.label),
            )
            for one in choices
        ]

    def _hover(self, params: types.HoverParams) -> types.Hover | None:
        text = self._editor.hover(*self._place(params))
        return types.Hover(_markdown(text)) if text else None

    def _definition(self, params: types.DefinitionParams) -> list[types.Location]:
        return list(map(self._location, self._editor.definition(*self._place(params))))

    def _references(self, params: types.ReferenceParams) -> list[types.Location]:
        found = self._editor.references(*self._place(params), with_declaration=params.context.include_declaration)
        return list(map(self._location, found))

    def _prepare_rename(self, params: types.PrepareRenameParams) -> types.Range | None:
        found = self._editor.occurrence(*self._place(params))
        return self._range(found.span) if found else None

    def _rename(self, params: types.RenameParams) -> types.WorkspaceEdit:
        return self._edit(self._editor.rename(*self._place(params), params.new_name))

    def _outline(self, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        return list(map(self._symbol, self._editor.outline(_path(params.text_document.uri))))

    def _symbol(self, part: Part) -> types.DocumentSymbol:
        ranges = self._range(part.whole), self._range(part.title)
        steps = list(map(self._symbol, part.steps))
        return types.DocumentSymbol(part.name, _KINDS[part.kind][1], *ranges, detail=part.kind, children=steps)

    def _diagnostic(self, one: Diagnostic) -> types.Diagnostic:
        return types.Diagnostic(self._range(one.span), one.message, _SEVERITIES[one.severity], source="studiolo")

    def _edit(self, edits: list[Edit]) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = defaultdict(list)
        for span, text in edits:
            changes[self._uri(span.path)].append(types.TextEdit(self._range(span), text))
        return types.WorkspaceEdit(dict(changes))

    def _location(self, span: Span) -> types.Location:
        return types.Location(self._uri(span.path), self._range(span))

    def _uri(self, path: Path) -> str:
        return self._uris.get(path) or from_fs_path(str(path)) or ""

    def _line(self, path: Path, number: int) -> str:
        if path not in self._lines:
            self._lines[path] = self._editor.text(path).split("\n")
        return "".join(self._lines[path][number : number + 1])

    def _place(self, params: Any) -> tuple[Path, Point]:
        """The client counts in UTF-16, unless it has asked for another encoding."""
        path, (number, units) = _path(params.text_document.uri), (params.position.line, params.position.character)
        line, codec = self._line(path, number), self._server.workspace.position_codec
        return path, Point(number, codec.position_from_client_units([line], types.Position(0, units)).character)

    def _range(self, span: Span) -> types.Range:
        units = self._server.workspace.position_codec.client_num_units
        ends = (types.Position(line, units(self._line(span.path, line)[:column])) for line, column in span[1:])
        return types.Range(*ends)


def _path(uri: str) -> Path:
    return Path(to_fs_path(uri) or uri).resolve()


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)
