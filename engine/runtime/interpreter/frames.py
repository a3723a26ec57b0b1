"""Where steps run: which operation, on which strand, with which variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from engine.data.failure_text import HAS_CAUGHT, Caught, FailureText, failure_text
from engine.data.values import Value
from engine.errors import RaisedError, StepError, suggest
from engine.project.model.definition import Definition
from engine.runtime.interpreter.variables import Variables
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.world import Gap
from engine.store.records import Entry

T = TypeVar("T")
# These are about the caller or the service, and not about what was sent.
_OUTAGE_STATUSES = (401, 403, 407, 408, 429)


def _is_about_data(error: StepError) -> bool:
    if error.kind == "http":
        return error.status in range(400, 500) and error.status not in _OUTAGE_STATUSES
    return error.kind in ("data", "rejected")


def find(kind: str, name: str, parts: Mapping[str, T]) -> T:
    """A part of the project by a name that may have been computed."""
    if name not in parts:
        raise StepError(f'unknown {kind} "{name}"{suggest(name, parts)}', retryable=False)
    return parts[name]


class Activation:
    """One execution of an operation, or the part of it that one branch does."""

    def __init__(self, name: str, previous: Activation | None) -> None:
        self.name = name
        self._forked_from: Activation | None = None
        self.messages: dict[str, list[str]] = {"info": [], "warning": [], "error": []}
        self.previous_messages = previous.messages if previous else self.messages.fromkeys(self.messages, [])
        self.previous_failed = previous is not None and previous.failed
        self.failed: bool = False
        # The operation whose failure this one handles: as its `on_failure`, or by following that or being called by it.
        self.handles: Activation | None = None
        self.child_failed = False
        self.handled_failure = False
        self.ends_chain = False

    def branch(self) -> Activation:
        """A branch sees no message of its siblings, because timing would decide which there are."""
        branch = Activation(self.name, None)
        branch.previous_messages, branch.previous_failed = self.previous_messages, self.previous_failed
        branch._forked_from, branch.handles = self, self.handles
        return branch

    def merge(self, branch: Activation) -> None:
        for level, texts in branch.messages.items():
            self.messages[level] += texts
        self.child_failed |= branch.child_failed
        self.handled_failure |= branch.handled_failure
        self.ends_chain |= branch.ends_chain

    @property
    def is_blank(self) -> bool:
        """Whether `merge` would change nothing."""
        return not (self.child_failed or self.handled_failure or self.ends_chain or any(self.messages.values()))

    def messages_so_far(self, level: str) -> list[str]:
        return (self._forked_from.messages_so_far(level) if self._forked_from else []) + self.messages[level]

    @property
    def success_status(self) -> str:
        if self.child_failed:
            return "success_with_child_error"
        if self.handled_failure or self.messages["warning"]:
            return "success_with_warning"
        return "success_with_info" if self.messages["info"] else "success"


class Frame:
    __slots__ = (
        *("handed_down", "depth", "gap", "last_error", "last_failure", "operation", "project", "run"),
        *("source", "source_gap", "strand", "unseen", "value", "variables"),
    )

    def __init__(
        self,
        run: RunState,
        strand: Strand,
        variables: Variables,
        operation: Activation,
        depth: int,
        handed_down: Mapping[str, object],
        project: Definition | None = None,
    ) -> None:
        self.run = run
        # Whose names, connections and folder the steps use: the run's project, or one that it includes.
        self.project = project or run.definition
        self.strand = strand
        self.variables = variables
        self.operation = operation
        self.depth = depth
        self.handed_down = handed_down
        self.source: Value = None
        # The value of the latest step.
        self.value: Value = None
        # Why `source` or `value` is not known, if it is not.
        self.source_gap: Gap | None = None
        self.gap: Gap | None = None
        self.last_error = ""
        # The latest failure that was caught.
        self.last_failure: StepError | None = None
        # The failure behind `last_error`, if that was a called operation's and nothing has looked at it.
        self.unseen: StepError | None = None

    def branch(self, strand: Strand, *, notes_reads: bool = False) -> Frame:
        """The same place, on a copy of the globals."""
        operation = self.operation if strand is self.strand else self.operation.branch()
        variables = self.variables.copy(notes_reads=notes_reads)
        frame = Frame(self.run, strand, variables, operation, self.depth, self.handed_down, self.project)
        frame.source, frame.value, frame.last_error = self.source, self.value, self.last_error
        frame.source_gap, frame.variables.system = self.source_gap, frame.system_variable
        return frame

    def copy_for_undo(self) -> Frame:
        """The place as it is now. What an undo does there reaches nothing else."""
        frame = self.branch(self.strand)
        frame.operation, frame.variables.system = Activation(self.operation.name, None), frame.system_variable
        return frame

    def callee(self, name: str, handed_down: Mapping[str, object]) -> Frame:
        find("operation", name, self.project.operations)
        handed_down = {**self.handed_down, **handed_down} if handed_down else self.handed_down
        operation = Activation(self.project.prefix + name, None)
        operation.handles = self.operation.handles
        return Frame(self.run, self.strand, self.variables, operation, self.depth + 1, handed_down, self.project)

    def next_in_chain(self, name: str) -> Frame:
        operation = Activation(self.project.prefix + name, self.operation)
        frame = Frame(self.run, self.strand, self.variables, operation, self.depth, self.handed_down, self.project)
        operation.handles = self.operation.handles
        # Earlier releases told a handler nothing, and a run of theirs has to replay as it went.
        if self.operation.failed and self.run.journal.tells_handlers:
            operation.handles, frame.last_error = self.operation, self.operation.messages["error"][-1]
        return frame

    def inside(self, project: Definition) -> Frame:
        """The same place with the variables of an included project, or this frame if it is in that one already."""
        if project.prefix == self.project.prefix:
            return self
        from engine.runtime.interpreter.includes import values_in

        variables = self.variables.anew(values_in(project, self.run, self.amended, self.variables))
        frame = Frame(self.run, self.strand, variables, self.operation, self.depth, self.handed_down, project)
        frame.last_error = self.last_error
        return frame

    @property
    def own_name(self) -> str:
        """The operation's name in its own project."""
        return self.operation.name.removeprefix(self.project.prefix)

    @property
    def amended(self) -> Sequence[Mapping[str, Value]]:
        """As `Variables.amended`, but by the names of the run's project, also inside an included one."""
        if not (self.project.prefix and self.run.amendments):
            return self.variables.amended
        indexes = self.strand.amended[: len(self.variables.amended)]
        return [self.run.amendments.stored[index]["values"] for index in indexes]

    def amend(self, values: Mapping[str, Value]) -> None:
        if self.project.prefix:
            from engine.runtime.interpreter.includes import amendment_in

            values = amendment_in(self.project, self.run, [*self.amended, values], self.variables)
        self.variables.amend(values)

    def check_depth(self) -> None:
        limit = self.variables.keep("jitterbit.scripting.nesting.max")
        limit = int(limit) if str(limit).isdecimal() and int(limit) > 0 else self.run.limits.call_depth
        if self.depth >= limit:
            raise StepError(f"calls are nested deeper than {limit} (limits.call_depth)", retryable=False, kind="limit")

    def log(self, entry: Entry, text: str, level: str) -> None:
        self.operation.messages[level].append(text)
        self.run.log.message(entry, self.strand.key, level, text)

    def note_failure(self, error: StepError) -> None:
        """For a failure that was caught, after which the operation goes on."""
        message = self.run.secrets.at(self.strand).mask_error(error.message)
        self.last_error, self.last_failure = failure_text(message, error, self.operation), error
        self.unseen = None
        self.run.marks.add(HAS_CAUGHT)

    def pass_failure_on(self, error: StepError) -> None:
        """An error that is made from the text of a failure, as by `RaiseError(GetLastError())`, stands for that one."""
        if error.causes:
            return
        text, last = error.raised if isinstance(error, RaisedError) else None, self.last_failure
        if not self.run.journal.marks_failures:
            # Earlier releases went by the words, and a run of theirs has to replay as it went.
            if last and last.message and last.message in error.message:
                Caught.of(last, self.operation).pass_to(error)
        elif isinstance(text, FailureText) and text.failure.catcher is self.operation:
            text.failure.pass_to(error)

    def blames_record(self, error: StepError, earlier: StepError | None) -> bool:
        """Whether a failure comes from the record that was worked on. `earlier` was `last_failure` before that work."""
        self.pass_failure_on(error)
        if not (isinstance(error, RaisedError) and error.kind == "error"):
            return _is_about_data(error)
        # A script may raise its own error because of an outage that it has caught.
        caught = self.last_failure
        return caught is None or caught is earlier or isinstance(caught, RaisedError) or _is_about_data(caught)

    def look_at(self, failure: StepError | None) -> None:
        """The project has seen that a called operation failed, so that failure no longer fails the run."""
        if failure:
            self.strand.unseen.pop(failure, None)

    def system_variable(self, key: str) -> Value:
        from uuid import NAMESPACE_URL, uuid5

        operation, name = self.operation, key.removeprefix("jitterbit.operation.")
        if name in ("error", "last_error"):
            self.look_at(self.unseen)
        previous = "\n".join(operation.previous_messages["error" if operation.previous_failed else "info"])
        handled = operation.handles.messages["error"] if operation.handles else []
        values = {level: "\n".join(operation.messages_so_far(level)) for level in operation.messages} | {
            "name": self.own_name,
            "guid": str(uuid5(NAMESPACE_URL, f"studiolo:{self.run.definition.name}/{operation.name}")),
            "instance_guid": self.run.id_at(self.strand),
            "project_name": self.project.name,
            "failed": operation.handles.name if operation.handles else "",
            "last_error": self.last_error or "".join(handled[-1:]),
            "previous.error": previous if operation.previous_failed else "",
            "previous.success": "" if operation.previous_failed else previous,
        }
        values["error"] = values["error"] or self.last_error or "\n".join(handled)
        return values.get(name)
