"""The store's tables, as numbered migrations. A released migration is never edited: add another.

Times are Unix seconds. A `bytes` column holds a value in the form of `codec`.
"""

from collections.abc import Mapping
from pathlib import PurePath

from engine.errors import StoreError
from engine.store.codec import decode, encode, storable
from engine.store.database import Statements
from engine.store.secrets.secrets import Secrets

MIGRATIONS = [
    """
    CREATE TABLE snapshots (digest TEXT PRIMARY KEY, files {bytes} NOT NULL);

    -- `number` orders the runs and `id` names them. `epoch` goes up with each owner.
    -- `event` is what triggered the run, where that must start one run at most.
    -- `queue` names the workers that see to the run, and `handover` is what they and its caller tell each other.
    CREATE TABLE runs (
        number {serial},
        id {id} NOT NULL UNIQUE,
        project TEXT NOT NULL,
        operation TEXT NOT NULL,
        status TEXT NOT NULL,
        started {float} NOT NULL,
        ended {float},
        epoch BIGINT NOT NULL,
        cancel_requested INTEGER NOT NULL DEFAULT 0,
        event TEXT,
        snapshot TEXT NOT NULL,
        start {bytes} NOT NULL,
        outcome {bytes},
        queue TEXT,
        handover {bytes}
    );
    CREATE INDEX runs_by_status ON runs (status, number);
    CREATE UNIQUE INDEX runs_by_event ON runs (project, operation, event) WHERE event IS NOT NULL;

    -- The journal. An effect's key is (strand, slot). `state` is started, finished or failed, and after a
    -- resume also discarded or set_aside. The latter is a write that takes a new key if the run asks for it again.
    -- With a `base`, `request` is the middle of a delta from that effect's request.
    -- `clock` is the run's active time when the effect ended, and `entry` its place in the log.
    CREATE TABLE effects (
        run BIGINT NOT NULL,
        id INTEGER NOT NULL,
        strand TEXT NOT NULL,
        slot INTEGER NOT NULL,
        entry INTEGER NOT NULL,
        kind TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        repeatable INTEGER NOT NULL,
        writes INTEGER NOT NULL,
        state TEXT NOT NULL,
        question TEXT,
        started {float} NOT NULL,
        ended {float},
        clock {float} NOT NULL,
        base INTEGER,
        head INTEGER NOT NULL,
        tail INTEGER NOT NULL,
        request {bytes} NOT NULL,
        outcome {bytes},
        PRIMARY KEY (run, id)
    );

    -- The operation log, a tree. `type` is operation, step, section or message; `text` is a message or an error.
    CREATE TABLE entries (
        run BIGINT NOT NULL,
        id INTEGER NOT NULL,
        parent INTEGER,
        strand TEXT NOT NULL,
        type TEXT NOT NULL,
        name TEXT NOT NULL,
        status TEXT NOT NULL,
        started {float} NOT NULL,
        ended {float},
        text TEXT,
        detail {bytes},
        PRIMARY KEY (run, id)
    );

    -- `answer` is null while it is open, then approved, already_done, rejected or expired.
    CREATE TABLE questions (
        run BIGINT NOT NULL,
        id TEXT NOT NULL,
        kind TEXT NOT NULL,
        question TEXT NOT NULL,
        asked {float} NOT NULL,
        expires {float},
        answer TEXT,
        answered_by TEXT,
        reason TEXT,
        answered {float},
        PRIMARY KEY (run, id)
    );

    -- What outlives a run: state, caches and sessions. A key holds one value, or a list of appended ones.
    CREATE TABLE memory (
        number {serial},
        project TEXT NOT NULL,
        space TEXT NOT NULL,
        key TEXT NOT NULL,
        written {float} NOT NULL,
        expires {float},
        value {bytes} NOT NULL
    );
    CREATE INDEX memory_by_key ON memory (project, space, key, number);

    -- What workers need to start the runs of a schedule. `files` and `start` are as in `snapshots` and `runs`.
    CREATE TABLE schedules (
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL,
        operation TEXT NOT NULL,
        cron TEXT NOT NULL,
        timezone TEXT NOT NULL,
        files {bytes} NOT NULL,
        start {bytes} NOT NULL
    );
    """,
    """
    -- `restored` is set while the run may have gone further elsewhere than this store knows.
    ALTER TABLE runs ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;
    -- The release that began the run, and its project's lineage in `homes`.
    ALTER TABLE runs ADD COLUMN release INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE runs ADD COLUMN lineage TEXT;
    -- `deaths` counts the owners that died when the run had `progress` ended effects. The end of the owner with the
    -- `counted_epoch` has been counted or excused. A run that is `set_aside` goes on only at a person's word.
    ALTER TABLE runs ADD COLUMN deaths INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN progress BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN counted_epoch BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN set_aside INTEGER NOT NULL DEFAULT 0;

    -- The release that made the request.
    ALTER TABLE effects ADD COLUMN release INTEGER NOT NULL DEFAULT 1;

    -- `value` is what a person gave with already_done, and `needs_value` refuses that answer without one.
    -- An `answer` may also be withdrawn, if the run no longer asks.
    ALTER TABLE questions ADD COLUMN value {bytes};
    ALTER TABLE questions ADD COLUMN needs_value INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE questions ADD COLUMN strand TEXT NOT NULL DEFAULT '';

    -- One row, which `restores` compares with its witness. `restored` is when they last disagreed.
    CREATE TABLE continuity (
        token TEXT NOT NULL,
        place TEXT NOT NULL,
        born BIGINT NOT NULL DEFAULT 0,
        commits BIGINT NOT NULL DEFAULT 0,
        restored {float}
    );

    -- Each main file that a project has run from. `folder` is its folder's device, inode and birth when `seen`.
    CREATE TABLE homes (
        project TEXT NOT NULL,
        path TEXT NOT NULL,
        lineage TEXT NOT NULL,
        named INTEGER NOT NULL,
        keeps INTEGER NOT NULL,
        folder TEXT,
        seen {float} NOT NULL,
        PRIMARY KEY (project, path)
    );

    -- A space of `memory` that got another name while `last_run` was the newest run.
    CREATE TABLE moves (
        number {serial},
        project TEXT NOT NULL,
        source TEXT NOT NULL,
        target TEXT NOT NULL,
        last_run BIGINT NOT NULL
    );
    """,
    # A process of 0.2.0 may still have the store open. It inserts into most tables without naming their columns.
    """
    -- git's commit of the project, with "+" after it if the files differed, or "?" if that could not be told.
    ALTER TABLE runs ADD COLUMN version TEXT;
    CREATE INDEX runs_by_start ON runs (started);
    -- The same for a schedule. It holds while the schedule's files have this `digest`.
    CREATE TABLE schedule_versions (id TEXT PRIMARY KEY, digest TEXT NOT NULL, version TEXT);

    -- The runs whose rows in the search index may be out of date. Triggers add each new, claimed or removed run.
    -- Its name sorts before `runs`, so that restoring only the data fills it before the triggers do.
    CREATE TABLE index_queue (run {number});
    INSERT INTO index_queue SELECT number FROM runs;

    -- A run's texts as of its `epoch`, compressed from `size` bytes. The table `search_terms` has the terms of each
    -- `block` of runs, which is named after its newest. A run has no block until enough others wait for one.
    CREATE TABLE search_texts (
        run {number},
        epoch BIGINT NOT NULL,
        block BIGINT,
        size BIGINT NOT NULL,
        texts {bytes} NOT NULL
    );
    CREATE INDEX search_texts_by_block ON search_texts (block, run);

    -- `detail` is what a question is about, as data.
    ALTER TABLE questions ADD COLUMN detail {bytes};

    -- Who may use the viewer. `digest` is the hash of the token. Without a `project`, the user is one of every project.
    -- `home` tells a project without a name from others in folders of the same name.
    CREATE TABLE users (
        name TEXT PRIMARY KEY,
        role TEXT NOT NULL,
        project TEXT,
        added {float} NOT NULL,
        home TEXT,
        digest TEXT NOT NULL UNIQUE
    );

    -- The browsers that are signed in. `digest` is the hash of the cookie, and `holder` stands for the token.
    CREATE TABLE sign_ins (digest TEXT PRIMARY KEY, holder TEXT NOT NULL, expires {float} NOT NULL);

    -- Who started, resumed, cancelled or forked a run. These are not entries, which only the run's owner may write.
    CREATE TABLE actions (
        number {serial},
        run BIGINT NOT NULL,
        action TEXT NOT NULL,
        actor TEXT NOT NULL,
        at {float} NOT NULL
    );
    CREATE INDEX actions_by_run ON actions (run);
    """,
    """
    -- The content of a file or of a long list. `key` is its hash as it is stored, and null while it is being written.
    -- `sha256` is that of a file's own bytes. Until `kept_until`, it stays even if nothing uses it.
    CREATE TABLE blobs (id TEXT PRIMARY KEY, key TEXT UNIQUE, sha256 TEXT, kept_until {float});
    CREATE INDEX blobs_by_sha256 ON blobs (sha256);

    -- `length` bytes or records of a blob, from position `first` on.
    CREATE TABLE pieces (
        blob TEXT NOT NULL,
        first BIGINT NOT NULL,
        length BIGINT NOT NULL,
        data {bytes} NOT NULL,
        PRIMARY KEY (blob, first)
    );

    CREATE TABLE blob_uses (run BIGINT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (run, key));
    CREATE INDEX blob_uses_by_key ON blob_uses (key);
    """,
    """
    -- See `Undo`. `ticket` is the secret part of the address at which a trigger's caller gets the run's result.
    ALTER TABLE runs ADD COLUMN undo INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN ticket TEXT;

    -- `questions` now has every kind of wait: also timer, event and queue. `key` is that of the awaited event.
    ALTER TABLE questions ADD COLUMN key TEXT;
    CREATE INDEX questions_by_expiry ON questions (expires) WHERE answer IS NULL;
    CREATE INDEX questions_by_key ON questions (key, asked) WHERE answer IS NULL;

    -- `key` and `id` are hashes. `run` and `wait` say which wait has been given the event.
    CREATE TABLE events (
        number {serial},
        project TEXT NOT NULL,
        key TEXT NOT NULL,
        id TEXT,
        expires {float} NOT NULL,
        data {bytes} NOT NULL,
        run BIGINT,
        wait TEXT,
        is_taken INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX events_by_id ON events (key, id);
    CREATE INDEX events_by_run ON events (run, wait) WHERE run IS NOT NULL;
    CREATE INDEX events_kept ON events (key, number) WHERE run IS NULL;

    -- A call's place in the queue `key`. It is given once fewer than `capacity` places are held, which wakes `wait`.
    CREATE TABLE places (
        number {serial},
        run BIGINT NOT NULL,
        id TEXT NOT NULL,
        key TEXT NOT NULL,
        capacity INTEGER NOT NULL,
        is_held INTEGER NOT NULL DEFAULT 0,
        wait TEXT,
        UNIQUE (run, id)
    );
    CREATE INDEX places_by_key ON places (key, is_held, number);

    -- Encrypted tokens. Both `id` and the key are derived from a secret that the store does not have.
    CREATE TABLE vault (id TEXT PRIMARY KEY, value {bytes} NOT NULL);

    -- What a run has begun under a key of `memory`, and waits with. It counts while the run is unfinished.
    CREATE TABLE pending (
        project TEXT NOT NULL,
        space TEXT NOT NULL,
        key TEXT NOT NULL,
        run BIGINT NOT NULL,
        subject TEXT NOT NULL,
        value {bytes} NOT NULL,
        PRIMARY KEY (project, space, key, run, subject)
    );
    CREATE INDEX pending_by_run ON pending (run);
    """,
]
# A process of the first release may still have the store open. It can finish its runs, but triggers refuse its
# inserts and claims. Only that release inserts a run with release 1, or sets the epoch and "running" in one statement.
OLD_INSERT = "NEW.release = 1"
OLD_CLAIM = "NEW.status = 'running' AND NEW.epoch > OLD.epoch"
OLD_PROCESS = "a newer Studiolo has upgraded it, so restart this process with that release"
# What puts a run into `index_queue`, and the row that has its number. Only a new owner can change a run that has
# stopped, and each raises the epoch. As triggers, these also hold for a process of 0.2.0.
QUEUED_ON = {"insert": ("INSERT", "NEW"), "claim": ("UPDATE OF epoch", "NEW"), "delete": ("DELETE", "OLD")}
_BATCH = 100


def check_version(version: int, location: str) -> None:
    if version > len(MIGRATIONS):
        versions = f"its format is {version}, and this one reads up to {len(MIGRATIONS)}"
        raise StoreError(f"the store {location} was written by a newer Studiolo ({versions}); upgrade Studiolo")


def migrate(statements: Statements, types: Mapping[str, str], extra: Mapping[int, list[str]], location: str) -> None:
    """Bring the tables up to date, in the caller's transaction, whose lock keeps other processes out.

    `extra` has, by migration number, the extra statements that only this kind of database needs.
    """
    statements.execute("CREATE TABLE IF NOT EXISTS studiolo_migrations (number INTEGER PRIMARY KEY)")
    ((version,),) = statements.execute("SELECT COALESCE(MAX(number), 0) FROM studiolo_migrations")
    check_version(version, location)
    types = {"id": "TEXT", "number": "BIGINT PRIMARY KEY", **types}
    for number, migration in enumerate(MIGRATIONS[version:], version + 1):
        sql = "\n".join(line for line in migration.format_map(types).splitlines() if not line.strip().startswith("--"))
        for statement in filter(str.strip, sql.split(";")):
            statements.execute(statement)
        if number == 2:
            _find_homes(statements)
        if number == 5:
            _mark_notes_of_forks(statements)
        for statement in extra.get(number, ()):
            statements.execute(statement)
        statements.execute("INSERT INTO studiolo_migrations VALUES (?)", (number,))


def _mark_notes_of_forks(statements: Statements) -> None:
    """Before format 5, only their words told these from a project's messages."""
    sql = "UPDATE entries SET detail = ? WHERE type = 'message' AND parent = 1 AND (text LIKE ? OR text LIKE ?)"
    words = ("Forked from the run % at row %", "The run % is still %, so both runs could make the same writes.%")
    statements.execute(sql, (encode({"role": "fork"}, Secrets({})), *words))


def _find_homes(statements: Statements) -> None:
    """Fills `homes` from the folder in each stored start. A project's data goes to the home that used it last."""
    seen: dict[tuple[str, str], float] = {}
    keepers: dict[str, str] = {}
    with_events: set[tuple[str, str]] = set()

    def note(project: str, start: bytes, when: float, has_event: bool, has_memory: bool) -> str | None:
        try:
            stored = decode(start)
            path = storable(str(PurePath(stored["folder"], stored["main"])))
        except (ValueError, KeyError, TypeError):
            # One damaged run must not make the store unusable.
            return None
        seen[project, path] = when
        if has_event or has_memory:
            keepers[project] = path
        if has_event:
            with_events.add((project, path))
        return path

    uses_memory = "EXISTS (SELECT 1 FROM effects WHERE run = number AND kind = 'memory')"
    sql = f"SELECT number, project, start, started, event IS NOT NULL, {uses_memory} FROM runs WHERE number > ?"
    last = 0
    while rows := list(statements.execute(f"{sql} ORDER BY number LIMIT {_BATCH}", (last,))):
        lineages = [(note(*run), number) for number, *run in rows]
        statements.executemany("UPDATE runs SET lineage = ? WHERE number = ?", lineages)
        last = rows[-1][0]
    for project, start in list(statements.execute("SELECT project, start FROM schedules ORDER BY id")):
        note(project, start, max(seen.values(), default=0), has_event=True, has_memory=False)
    # The runs that wrote a project's memory may have been pruned. A project's only home keeps it anyway.
    for (project,) in list(statements.execute("SELECT DISTINCT project FROM memory ORDER BY 1")):
        if len(paths := [path for name, path in seen if name == project]) == 1:
            keepers[project] = paths[0]
    for (project, path), when in seen.items():
        keeps = (2 if (project, path) in with_events else 1) if keepers.get(project) == path else 0
        row = (project, path, path, int(project != PurePath(path).parent.name), keeps, when)
        statements.execute("INSERT INTO homes VALUES (?, ?, ?, ?, ?, NULL, ?)", row)
