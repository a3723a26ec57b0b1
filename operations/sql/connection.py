"""The connection type `sql`."""

from __future__ import annotations

import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pydantic import Field

from engine import ConnectionType, Duration, Settings, StepContext, StepError, Template, needs_extra
from operations.sql.dialects import dialects_of

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from operations.sql.drivers.base import Driver

_URL_FORMS = '"sqlite:///data.db" or "postgresql://user@host/database"'


class SqlSettings(Settings):
    url: Template[str] = Field(description="An SQLAlchemy URL. The path of a SQLite file is relative to the project.")
    password: Template[str] | None = Field(None, description="Used in place of one in the URL. It needs no escaping.")
    timeout: Duration = Field(
        30, description="Seconds to wait for a server to accept a connection, or for a locked SQLite file."
    )
    max_rows: int = Field(1_000_000, ge=1, description="A query that would give more rows fails.")
    foreign_keys: bool = Field(True, description="Whether SQLite enforces foreign keys, as other databases do.")
    max_connections: int = Field(10, ge=1, description="How many one process opens. Further steps wait their turn.")


class Database:
    """Nothing is read or opened before `start`, which is called inside an effect."""

    engine: Engine
    driver: Driver
    # One for each connection that may be open.
    permits: threading.Semaphore

    def __init__(self, settings: SqlSettings, url: str, password: str | None, folder: Path) -> None:
        self.settings = settings
        self.passwords = [password] if password else []
        # The SQLite file as the URL names it, for messages: SQLite says only "unable to open database file".
        self.file: str | None = None
        self.path: Path | None = None
        # True for a database in memory, whose data would be lost if it were closed.
        self.holds_data = False
        self.is_closed = False
        self.dialects = dialects_of(url)
        self._url = url.strip()
        self._folder = folder
        self._has_file = False
        self._lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            if not hasattr(self, "engine"):
                if not find_spec("sqlalchemy"):
                    raise StepError(f"a database {needs_extra('sql')}", retryable=False)
                self._create_engine(self._read_url())

    def _read_url(self) -> URL:
        from sqlalchemy import exc, make_url

        # No message quotes the URL, or a part that a stray "@" may have taken from its password.
        try:
            url = make_url(self._url)
        except (exc.ArgumentError, ValueError):
            raise StepError(f'its "url" is not like {_URL_FORMS}', retryable=False) from None
        if url.password and "@" in f"{url.host}{url.database}":
            raise StepError('its "url" has a second "@"; write it as %40, or use "password"', retryable=False)
        if self.passwords:
            url = url.set(password=self.passwords[0])
        self.passwords += [unquote(str(text)) for text in (url.password, url.query.get("password")) if text]
        return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url

    def _create_engine(self, url: URL) -> None:
        from sqlalchemy import create_engine, event, exc, pool

        most = self.settings.max_connections
        options: dict[str, Any] = {"pool_size": most, "pool_pre_ping": True}
        if url.get_backend_name() == "sqlite":
            if url.host:
                raise StepError('a SQLite "url" has three slashes, as in "sqlite:///data.db"', retryable=False)
            # Not pooled, so a file that has been replaced is seen.
            options = {"poolclass": pool.NullPool}
            if not url.database or url.database == ":memory:":
                options, most, self.holds_data = {"poolclass": pool.StaticPool}, 1, True
            else:
                self.file = url.database
                location = self._in_project(url.database)
                url, self.path = url.set(database=location), file_of(location)
                self._has_file = url.query.get("mode") != "memory" and url.query.get("vfs") != "memdb"
        try:
            dialect = url.get_dialect()
            # First, because it raises the ImportError that names a missing library.
            paramstyle = dialect.import_dbapi().paramstyle
            self.driver = driver = _driver_for(dialect.name, dialect.driver)(dialect.name, paramstyle)
            connect_options = driver.connect_options(self.settings.timeout)
            connect_options = {key: value for key, value in connect_options.items() if key not in url.query}
            engine = create_engine(url, connect_args=connect_options, **options)
        except exc.NoSuchModuleError:
            message = f'its "url" names the unknown database "{url.drivername}"; write it like {_URL_FORMS}'
            raise StepError(message, retryable=False) from None
        except ImportError as error:
            message = f"the driver for {url.drivername} is not installed ({error}); install it beside Studiolo"
            raise StepError(message, retryable=False) from None
        except (exc.ArgumentError, ValueError):
            raise StepError(f'its "url" has a part that {url.drivername} does not take', retryable=False) from None
        driver.foreign_keys = self.settings.foreign_keys
        event.listen(engine, "connect", lambda connection, record: driver.prepare(connection))
        arguments, named = engine.dialect.create_connect_args(engine.url)
        driver.connect = partial(engine.dialect.connect, *arguments, **{**named, **connect_options})
        self.permits, self.engine = threading.Semaphore(most), engine

    def _in_project(self, path: str) -> str:
        if not path.startswith("file:"):
            return str(self._folder / Path(path).expanduser())
        return path if path.startswith("file:/") else (self._folder / path.removeprefix("file:")).as_uri()

    @property
    def lacks_folder(self) -> bool:
        """SQLite creates a missing file, but not its folder."""
        if not self.file or self.file.startswith("file:"):
            return False
        return not Path(self._in_project(self.file)).parent.is_dir()

    @property
    def lacks_file(self) -> bool:
        """The SQLite file is missing, and could be created."""
        return self._has_file and self.path is not None and not self.lacks_folder and not self.path.exists()

    def close(self) -> None:
        """A connection that a step is using, or opens later, is closed when that step hands it back."""
        self.is_closed = True
        if hasattr(self, "engine"):
            self.engine.dispose()


def _driver_for(database: str, library: str) -> type[Driver]:
    from operations.sql.drivers import base, mysql, sqlite

    if library == "psycopg":
        from operations.sql.drivers.postgres import Postgres

        return Postgres
    if database in ("mysql", "mariadb"):
        return mysql.Pymysql if library == "pymysql" else mysql.Mysql
    return sqlite.Sqlite if library == "pysqlite" else base.Driver


def file_of(name: str) -> Path:
    """SQLite takes a path or a `file:` URI."""
    return Path(unquote(urlsplit(name).path) if name.startswith("file:") else name)


def open_database(settings: SqlSettings, step: StepContext) -> Database:
    """A database, for `sql` steps and functions such as `DBExecute`. It needs the extra `sql`."""
    password = step.render(settings.password) if settings.password else None
    return Database(settings, step.render(settings.url), password, step.folder)


def find_database(name: str, step: StepContext) -> Database:
    database = step.connection(name)
    if not isinstance(database, Database):
        raise StepError(f'the connection "{name}" is not a database; it needs "type: sql"', retryable=False)
    return database


SQL = ConnectionType(SqlSettings, open_database, serves=("sql",))
