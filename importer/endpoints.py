"""Sources and targets as connections."""

from __future__ import annotations

import re

from importer.credentials import is_harmless, remember
from importer.draft import Draft, Json, fit_for_tag
from importer.export import Entity, NeedsWork
from importer.names import Names
from importer.settings import PLACEHOLDER, setting, template

FOLDERS = ("TemporaryStorage", "LocalFile", "FileShare", "FTP")
TEMPORARY = "temporary"
# The keywords of a file's name that a script works out before the file is written.
STAMPS = {"date": 'FormatDate(Now(), "yyyy-mmm-dd")', "time": 'FormatDate(Now(), "HHMMSS")', "unique": "GUID()"}
_NOT_CARRIED_OVER = {
    "compress_format": "compresses its files",
    "uncompress_format": "unpacks its files",
    "use_trigger_file": "waits for a trigger file",
    "success_folder": "moves files to a success folder",
    "error_folder": "moves files to an error folder",
    "filterOption.regularExpression": "chooses files by a regular expression",
}
_SFTP_CHOICE, _SFTP_PORT, _FTP_PORT = 4, 22, 21


def is_workbook(entity: Entity) -> bool:
    return entity.location == "Database" and "excel" in entity["driver"].lower()


def stamps_of(entity: Entity) -> list[str]:
    return [name for name in STAMPS if f"[{name}]" in entity["file_name"].lower()]


class Endpoints:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._names: dict[str, str] = {}

    def remember_credentials(self) -> None:
        """Before any text is copied: a script or a comment may have one of an endpoint that is never converted."""
        draft = self._draft
        for entity in draft.export.entities:
            lines = entity["http_request_headers"].splitlines()
            headers = [
                value for name, _, value in (line.partition(":") for line in lines) if not is_harmless(name.strip())
            ]
            values = [entity[key] for key in ("password", "account_password", "archive_password", "connectstring")]
            values += re.findall(r"(?i)(?:secret|token|password|key)=([^&\s]+)", entity["http_request_headers"])
            for value in (*values, *headers, *(header.split()[-1] for header in headers if header.strip())):
                remember(draft, value if "[" not in value else "", "")

    def has(self, entity: Entity) -> bool:
        return entity.id in self._names

    def name(self, entity: Entity, *, for_scripts: bool = False) -> str:
        """Its connection's, which is declared on first use. Raises NeedsWork."""
        draft = self._draft
        draft.used.add(entity.id)
        if entity.id not in self._names:
            settings, wanted = self._settings(entity), fit_for_tag(entity.name)
            name = draft.connection_names.new(
                f"{wanted} ({entity.kind.lower()})" if wanted in draft.connection_names else wanted
            )
            self._names[entity.id], draft.connections[name] = name, settings
        settings = draft.connections[self._names[entity.id]]
        if for_scripts and entity.has("target_target_id"):
            draft.note(entity, "Where a script writes to it, the response does not go on to another target.")
        # A step names a target's file itself. Here, that name's variables would have to be set for any use.
        if entity.location in FOLDERS and (for_scripts or entity.kind == "Source") and entity.has("file_name"):
            settings.setdefault("file", self.file_name(entity))
        if entity.location in FOLDERS and for_scripts and entity.kind == "Target":
            settings["append" if entity.is_on("append_file") else "overwrite"] = True
        return self._names[entity.id]

    def file_name(self, entity: Entity, source_file: str | None = None) -> str:
        """`source_file` is the global with the name of the file that was read, if one was."""
        draft, text = self._draft, entity["file_name"]
        own = {name: draft.own_global(f"file_{name}") for name in stamps_of(entity)}
        if source_file:
            own |= {"file": f'{source_file}.rsplit(".", 1)[0]', "ext": f'{source_file}.rpartition(".")[2]'}
            own["jitterbit.source.filename"] = source_file
        for keyword in {"file", "ext", "sequence"} & {
            found[1].lower() for found in PLACEHOLDER.finditer(text)
        } - own.keys():
            raise NeedsWork(f"the file name of {entity} has [{keyword}], which has no value there")
        if "file_name" in entity.encrypted:
            return setting(entity, "file_name", "file name", draft)
        if entity.kind == "Source" and "," in text:
            raise NeedsWork(f"{entity} has several file filters; give each its own step")
        return template(text, draft, entity, own)

    def _settings(self, entity: Entity) -> Json:
        for key, does in _NOT_CARRIED_OVER.items():
            if entity.has(key) and entity[key] != "0" and entity[f"use_{key}"] != "0":
                raise NeedsWork(f"{entity} {does}")
        if entity.location in FOLDERS:
            encoding = entity["character_encoding"]
            settings = self._ftp(entity) if entity.location == "FTP" else self._folder(entity)
            return settings | ({"encoding": encoding} if encoding.upper() not in ("", "UTF-8", "UTF8") else {})
        if is_workbook(entity):
            folder = self._draft.variable_of(entity, "folder, which has its workbook")
            self._draft.folders.append(folder)
            file = self._draft.variable_of(entity, "file, which is the name of its workbook")
            return {"type": "folder", "path": folder, "file": file}
        if entity.location == "Database":
            return self._database(entity)
        if entity.location == "HTTP":
            return self._http(entity)
        raise NeedsWork(f"{entity} has the type {entity.location or 'none'}, for which there is no connection")

    def _folder(self, entity: Entity) -> Json:
        draft = self._draft
        if entity.location != "TemporaryStorage":
            path = self.changeable(entity, "folder", setting(entity, "locator", "folder", draft) or ".")
            if entity.location == "FileShare":
                draft.note(entity, "A file share has to be mounted. Its variable is the folder where it is.")
            draft.folders.append(path)
            return {"type": "folder", "path": path}
        draft.files[f"{TEMPORARY}/.gitkeep"] = ""
        if "locator" in entity.encrypted:
            draft.note(
                entity,
                f"The temporary folder is encrypted, so which share one is not known. All use `{TEMPORARY}`, unless you"
                " give their variables other folders in the project. Two with the same file name have the same file.",
            )
            return {"type": "folder", "path": setting(entity, "locator", "folder", draft, default=TEMPORARY)}
        parts = [part for part in re.split(r"[/\\]", entity["locator"]) if part.strip(". ")]
        if re.fullmatch(r"[\w /-]{1,100}", inner := "/".join(parts)):
            # To list a folder that is not there is an error.
            draft.files[f"{TEMPORARY}/{inner}/.gitkeep"] = ""
        return {"type": "folder", "path": template("/".join([TEMPORARY, *parts]), draft, entity)}

    def _ftp(self, entity: Entity) -> Json:
        draft, address = self._draft, re.fullmatch(r"(?i)(s?)ftps?://([^/:@]+)/?", entity["locator"])
        is_sftp = entity.number("port") == _SFTP_PORT or entity.number("encrypt_choice") == _SFTP_CHOICE
        is_sftp = is_sftp or bool(address and address[1])
        port = entity.number("port") if entity.number("port") > 0 else _SFTP_PORT if is_sftp else _FTP_PORT
        host = address[2] if address else setting(entity, "locator", "host", draft)
        settings: Json = {"type": "sftp" if is_sftp else "ftp", "host": self.changeable(entity, "host", host)}
        settings["port"] = self.changeable(
            entity, "port", template(entity["port"], draft, entity) if "[" in entity["port"] else port
        )
        settings |= self.login(entity, "login", "password", is_needed=is_sftp)
        if entity.has("path"):
            settings["path"] = setting(entity, "path", "path", draft)
        if is_sftp:
            draft.note(
                entity,
                "It is taken for SFTP, by its port or its `encrypt_choice`. Add the server to `~/.ssh/known_hosts`,"
                " or give the connection a `host_key`.",
            )
        elif not entity.is_on("secured"):
            settings["security"] = "none"
            draft.note(
                entity, "It is FTP without TLS, as in the export. If the server has TLS, remove `security: none`."
            )
        return settings

    def changeable(self, entity: Entity, what: str, value: object) -> str:
        """A variable with this default, so that a trial need not reach the real server."""
        if isinstance(value, str) and "{{" in value:
            return value
        return self._draft.variable_of(entity, what, default=value or None)

    def login(self, entity: Entity, user: str, password: str, *, is_needed: bool = False) -> Json:
        settings = {}
        for key, item, what in (("username", user, "login"), ("password", password, "password")):
            if entity.has(item):
                settings[key] = setting(entity, item, what, self._draft, secret=True)
            elif is_needed:
                settings[key] = self._draft.variable_of(entity, what, secret=True)
        return settings

    def _database(self, entity: Entity) -> Json:
        what = f"URL, whose driver was {entity['driver']}" if entity["driver"] else "URL"
        self._draft.note(
            entity, "Its variable takes an SQLAlchemy URL with the login in it. The manual says how to reach ODBC."
        )
        return {"type": "sql", "url": self._draft.variable_of(entity, what, secret=True)}

    def _http(self, entity: Entity) -> Json:
        draft, url = self._draft, entity["httpurl"]
        has_key = bool(re.search(r"[@?]|/[\w-]{20,}", PLACEHOLDER.sub("", url))) and not PLACEHOLDER.search(url)
        address = setting(entity, "httpurl", "URL", draft, secret=has_key or "httpurl" in entity.encrypted)
        settings: Json = {"type": "http", "base_url": self.changeable(entity, "URL", address)}
        if (login := self.login(entity, "login", "password")) and entity["use_basic_http_authentication"] != "0":
            settings["auth"] = {"basic": login}
        elif login:
            raise NeedsWork(f"{entity} has a login, but not for basic authentication")
        if "http_request_headers" in entity.encrypted:
            raise NeedsWork(f"the headers of {entity} are encrypted, so not even their names are known")
        lines, _, body = entity["http_request_headers"].replace("\r\n", "\n").strip().partition("\n\n")
        if body.strip():
            draft.note(entity, "Text after its headers was not copied. The body is the data that it is given.")
        headers, names = {}, Names("{}")
        for line in filter(str.strip, lines.split("\n")):
            name, colon, value = (part.strip() for part in line.partition(":"))
            if not colon or not re.fullmatch(r"[\w-]+", name) or name in names:
                raise NeedsWork(f"a header of {entity} is there twice, or is not `name: value`")
            headers[names.new(name)] = self._header(entity, name, value)
        if entity["httpContentType"] and "content-type" not in names:
            headers["Content-Type"] = template(entity["httpContentType"], draft, entity)
        return settings | ({"headers": headers} if headers else {})

    def _header(self, entity: Entity, name: str, value: str) -> str:
        draft = self._draft
        if re.fullmatch(r"(?i)((bearer|basic) +)?\[[\w.]+\]", value):
            return template(value, draft, entity)
        secret = not is_harmless(name)
        variable = draft.variable_of(entity, f"header {name}", secret=secret)
        if PLACEHOLDER.search(value):
            draft.note(
                entity, f"The header {name} had variables among other text, which was not copied. Write them in again."
            )
        if secret:
            remember(draft, value, variable.strip("{ }"))
        return variable
