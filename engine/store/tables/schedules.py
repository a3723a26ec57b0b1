"""The `schedules` table: the schedules that workers run, each with the files and inputs that its runs start from."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from engine.store.codec import storable
from engine.store.database import Database, Statements, change, first_value
from engine.store.tables.runs import Snapshot
from engine.store.tables.triggers import DUE_TIME, due_time_of


class ScheduleRecord(NamedTuple):
    id: str
    project: str
    operation: str
    cron: str
    timezone: str
    files: bytes
    start: bytes
    version: str | None = None


def last_due_time(statements: Statements, project: str, operation: str) -> datetime | None:
    """The latest due time whose run the store still has."""
    sql = "SELECT event FROM runs WHERE project = ? AND operation = ? AND event LIKE ? ORDER BY number DESC LIMIT 1"
    for (event,) in list(statements.execute(sql, (project, operation, f"{DUE_TIME}%"))):
        with suppress(ValueError):
            return due_time_of(event)
    return None


def read_schedule(database: Database, schedule_id: str) -> ScheduleRecord | None:
    tables = "schedules LEFT JOIN schedule_versions USING (id)"
    sql = f"SELECT digest, {', '.join(ScheduleRecord._fields)} FROM {tables} WHERE id = ?"
    for digest, *columns in database.query(sql, (schedule_id,)):
        record = ScheduleRecord(*columns)
        # A process of 0.2.0 may have replaced the files.
        return record if digest == Snapshot.of(record.files).digest else record._replace(version=None)
    return None


def schedule_ids(database: Database, project: str) -> set[str]:
    return {one for (one,) in database.query("SELECT id FROM schedules WHERE project = ?", (storable(project),))}


def save_schedules(database: Database, schedules: Collection[ScheduleRecord]) -> None:
    with database.transaction() as statements:
        statements.executemany(
            "INSERT INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET cron = excluded.cron,"
            " timezone = excluded.timezone, files = excluded.files, start = excluded.start",
            [one._replace(project=storable(one.project), operation=storable(one.operation))[:-1] for one in schedules],
        )
        statements.executemany(
            "INSERT INTO schedule_versions VALUES (?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET digest = excluded.digest, version = excluded.version",
            [(one.id, Snapshot.of(one.files).digest, one.version) for one in schedules],
        )


def delete_schedule(database: Database, schedule_id: str) -> None:
    for table in ("schedules", "schedule_versions"):
        change(database, f"DELETE FROM {table} WHERE id = ?", schedule_id)


def other_unfinished_run(database: Database, schedule: ScheduleRecord, other_than: str) -> str | None:
    """The id of a run of this schedule, for an event `other_than` the given one, that workers have not finished."""
    sql = (
        "SELECT id FROM runs WHERE status IN ('running', 'interrupted') AND queue IS NOT NULL"
        " AND project = ? AND operation = ? AND event LIKE ? AND event != ? LIMIT 1"
    )
    return first_value(database, sql, schedule.project, schedule.operation, f"{DUE_TIME}%", other_than)


def run_of_event(database: Database, schedule: ScheduleRecord, event: str) -> str | None:
    sql = "SELECT id FROM runs WHERE project = ? AND operation = ? AND event = ?"
    return first_value(database, sql, schedule.project, schedule.operation, event)
