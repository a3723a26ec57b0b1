"""Script functions that say where a run works. An agent is a machine here, and an organization the project."""

from typing import Any
from zlib import crc32

from engine import StepContext, script_function, to_text


def _id_for(named: Any) -> Any:
    def number(host: StepContext) -> int:
        return crc32(to_text(named.run(host)).encode(errors="replace"))

    name = named.name.replace("Name", "ID")
    number.__doc__ = f"A number that follows from `{named.name}`.\n\n{name}() >= 0  // true"
    return script_function(name)(number)


@script_function("GetAgentName")
def get_agent_name(host: StepContext) -> str:
    """The host name of this machine, as `GetServerName` gives it.

    Length(GetAgentName()) > 0  // true
    """
    from socket import gethostname

    return to_text(host.observe("host name", gethostname))


@script_function("GetAgentGroupName")
def get_agent_group_name(host: StepContext) -> str:
    """Always this text, as machines have no groups here.

    GetAgentGroupName()  // "Studiolo"
    """
    return "Studiolo"


@script_function("GetAgentVersionName")
def get_agent_version_name(host: StepContext) -> str:
    """The version of Studiolo.

    Length(GetAgentVersionName()) > 0  // true
    """
    from importlib.metadata import version

    return to_text(host.observe("version", lambda: version("studiolo")))


@script_function("GetEnvironmentName")
def get_environment_name(host: StepContext) -> str:
    """The run's environment, or "" if it has none.

    GetEnvironmentName()  // ""
    """
    return host.project.environment or ""


@script_function("GetOrganizationName")
def get_organization_name(host: StepContext) -> str:
    """The project's name.

    GetOrganizationName() == $jitterbit.operation.project_name  // true
    """
    return host.project.name


get_agent_id = _id_for(get_agent_name)
get_agent_group_id = _id_for(get_agent_group_name)
get_agent_version_id = _id_for(get_agent_version_name)
get_environment_id = _id_for(get_environment_name)
get_organization_id = _id_for(get_organization_name)
