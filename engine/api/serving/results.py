"""Tickets, with which the caller of a trigger comes back for the result of a run that had not finished."""

import hmac
import os

from engine.api.store import Store, backend_of
from engine.store.codec import storable


def ticket_for(store: Store, run_id: str) -> str | None:
    """The same each time. None if the run has been pruned."""
    database = backend_of(store).database
    with database.transaction() as statements:
        sql = "UPDATE runs SET ticket = COALESCE(ticket, ?) WHERE id = ? RETURNING ticket"
        return next((ticket for (ticket,) in list(statements.execute(sql, (os.urandom(16).hex(), run_id)))), None)


def operation_with_ticket(store: Store, project: str, run_id: str, ticket: str) -> str | None:
    """The operation of the run, if this is its ticket."""
    sql = "SELECT operation, ticket FROM runs WHERE id = ? AND project = ? AND ticket IS NOT NULL"
    rows = backend_of(store).database.query(sql, (storable(run_id), storable(project)))
    return next((name for name, own in rows if hmac.compare_digest(own.encode(), storable(ticket).encode())), None)
