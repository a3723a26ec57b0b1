"""Copies of a store in PostgreSQL: making one, and detecting one.

The row in `continuity` holds the id of the transaction that wrote it, and after a restore its `xmin` is another. It
also holds `whereabouts()`: a database made from a template has another oid, and a server that is recovered to an
earlier time, or promoted, has another timeline.
"""

from __future__ import annotations

import os
from pathlib import Path

from engine.errors import StoreError
from engine.store.database import Read, Statements
from engine.store.postgres.address import Address
from engine.store.postgres.connection import SCHEMA

CREATE_WHEREABOUTS = """
    CREATE FUNCTION whereabouts() RETURNS TEXT LANGUAGE plpgsql AS $$
    DECLARE numbers TEXT := (SELECT oid FROM pg_database WHERE datname = current_database())
        || ' ' || 'continuity'::regclass::oid;
    BEGIN
        RETURN numbers || ' ' || LEFT(pg_walfile_name(pg_current_wal_lsn()), 8);

    -- A hosted server may keep its log to itself.
    EXCEPTION WHEN OTHERS THEN RETURN numbers;
    END $$
"""
_THIS_TRANSACTION = "(txid_current() & 4294967295)::text"


class ServerCopyDetector:
    def is_original(self, read: Read) -> bool:
        return any(read("SELECT 1 FROM continuity WHERE token = xmin::text AND place = whereabouts()", ()))

    def adopt(self, statements: Statements) -> bool:
        sql = f"UPDATE continuity SET token = {_THIS_TRANSACTION}, place = whereabouts() RETURNING 1"
        is_copy = any(statements.execute(sql))
        if not is_copy:
            statements.execute(f"INSERT INTO continuity (token, place) VALUES ({_THIS_TRANSACTION}, whereabouts())")
        return is_copy

    def clean_up(self) -> None:
        pass


def dump(address: Address, file: Path) -> None:
    """Runs pg_dump. The connection options go into a file beside `file`, whose folder has to be private."""
    import subprocess

    # Other users can read a command's arguments, and the address may hold passwords.
    options, service = dict(address.options), file.with_name("service")
    password = {"PGPASSWORD": options.pop("password")} if "password" in options else {}
    service.write_text("".join(["[store]\n", *(f"{name}={value}\n" for name, value in options.items())]), "utf-8")
    command = ["pg_dump", "--no-password", "--format=custom", f"--schema={SCHEMA}", f"--file={file}", "service=store"]
    environment = os.environ | password | {"PGSERVICEFILE": str(service)}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise StoreError("a backup of PostgreSQL needs pg_dump; install the server's client programs") from None
    if done.returncode:
        raise StoreError(f"cannot back up the store {address.location}: {' '.join(done.stderr.split())}")
