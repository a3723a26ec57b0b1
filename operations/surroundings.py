"""Script functions that say where a run works. An agent is a machine here, and an organization the project."""

from collections.abc import Callable
from zlib import crc32

from engine import StepContext, script_function, to_text


def _id(name: Callable[..., object], host: StepContext) -> int:
    return crc32(to_text(name(host)).encode(errors="replace"))


@script_function("GetAgentName")
def get_agent_name(host: StepContext) -> str:
    """The host name of this machine, as `GetServerName` gives it.

    Length(GetAgentName()) > 0  // true
    """
    from socket import gethostname

    return to_text(host.observe("host name", gethostname))


@script_function("GetAgentID")
def get_agent_id(host: StepContext) -> int:
    """A number that follows from `GetAgentName`.

    GetAgentID() >= 0  // true
    """
    return _id(get_agent_name.run, host)


@script_function("GetAgentGroupName")
def get_agent_group_name(host: StepContext) -> str:
    """Always this text, as machines have no groups here.

    GetAgentGroupName()  // "Studiolo"
    """
    return "Studiolo"


@script_function("GetAgentGroupID")
def get_agent_group_id(host: StepContext) -> int:
    """A number that follows from `GetAgentGroupName`.

    GetAgentGroupID() >= 0  // true
    """
    return _id(get_agent_group_name.run, host)


@script_function("GetAgentVersionName")
def get_agent_version_name(host: StepContext) -> str:
    """The version of Studiolo.

    Length(GetAgentVersionName()) > 0  // true
    """
    from importlib.metadata import version

    return to_text(host.observe("version", lambda: version("studiolo")))


@script_function("GetAgentVersionID")
def get_agent_version_id(host: StepContext) -> int:
    """A number that follows from `GetAgentVersionName`.

    GetAgentVersionID() >= 0  // true
    """
    return _id(get_agent_version_name.run, host)


@script_function("GetEnvironmentName")
def get_environment_name(host: StepContext) -> str:
    """The run's environment, or "" if it has none.

    GetEnvironmentName()  // ""
    """
    return host.project.environment or ""


@script_function("GetEnvironmentID")
def get_environment_id(host: StepContext) -> int:
    """A number that follows from `GetEnvironmentName`.

    GetEnvironmentID()  // 0
    """
    return _id(get_environment_name.run, host)


@script_function("GetOrganizationName")
def get_organization_name(host: StepContext) -> str:
    """The project's name.

    GetOrganizationName() == $jitterbit.operation.project_name  // true
    """
    return host.project.name


@script_function("GetOrganizationID")
def get_organization_id(host: StepContext) -> int:
    """A number that follows from `GetOrganizationName`.

    GetOrganizationID() >= 0  // true
    """
    return _id(get_organization_name.run, host)
