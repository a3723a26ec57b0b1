"""The runs that a release leaves in its stores. To add some for an old release, add a set."""

from tests.releases.cases import (
    agents,
    amended,
    apis,
    assistants,
    changed,
    control,
    effects,
    files,
    late_secrets,
    processes,
    teams,
)

SETS = {
    "effects": effects.CASES,
    "control": control.CASES,
    "changed": changed.CASES,
    "agents": agents.CASES,
    "amended": amended.CASES,
    "files": files.CASES,
    "processes": processes.CASES,
    "apis": apis.CASES,
    "assistants": assistants.CASES,
    "teams": teams.CASES,
    "forms": apis.FORMS,
    "handlers": control.HANDLERS,
    "passing-on": control.PASSING_ON,
    "late-secrets": late_secrets.CASES,
}
