"""The globals under `jitterbit.` that mean something, so that `check` can tell a misspelt one."""

from engine.project.loading.facts import starts_of

_GROUPS = {
    "": "response chunk base64.encoded.string.no.wrap target.file.unflushed",
    "operation.": "name project_name failed guid instance_guid info warning error last_error",
    "operation.previous.": "error success",
    "api.": "response response.status_code response.headers",
    "api.request.": "method body headers parameters mvparameters",
    "api.request.enum.": "body headers parameters mvparameters",
    "source.http.": "response status_code headers",
    "target.http.": "status_code headers url",
    "scripting.": "nesting.max while.max_iterations",
    "scripting.db.": "rows_affected max_rows transaction auto_commit",
}
_WITH_MEMBERS = ("headers", "parameters", "body", "chunk", "unflushed")
SYSTEM_NAMES = frozenset(f"jitterbit.{group}{name}" for group, names in _GROUPS.items() for name in names.split())


def is_settable(name: str) -> bool:
    """Whether setting it has an effect. Only those in _WITH_MEMBERS have members that mean something."""
    *owners, whole = starts_of(name.lower())
    return whole in SYSTEM_NAMES or any(owner in SYSTEM_NAMES and owner.endswith(_WITH_MEMBERS) for owner in owners)


def nearest_system_name(name: str, likeness: float) -> str | None:
    group, _, rest = name.lower().partition(".")
    if not rest:
        return None
    from difflib import get_close_matches

    if not get_close_matches(group, ["jitterbit"], cutoff=0.8):
        return None
    # The common "jitterbit." would make any two look alike.
    known = [known.partition(".")[2] for known in SYSTEM_NAMES]
    return next((f"jitterbit.{found}" for found in get_close_matches(rest[:200], known, 1, likeness)), None)
