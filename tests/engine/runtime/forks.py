"""Finds the rows at which tests fork a run, and tells what the service got."""


def rows(workspace, run, name):
    """The ids of the rows with this name, in the order of their loops' items."""
    operations = workspace.operations(run)
    found = [row for operation in operations for row in (operation, *operation["steps"]) if row["name"] == name]
    return [row["id"] for row in sorted(found, key=lambda row: (row.get("item", {}).get("number", 0), row["id"]))]


def row(workspace, run, name, index=0):
    return rows(workspace, run, name)[index]


def get(path, name="Get", **options):
    extra = "".join(f", {key}: {value}" for key, value in options.items())
    return f'{{http: {{connection: Api, path: "{path}"}}, name: {name}{extra}}}'


def sent(service):
    """Each path as often as it was asked for since the last call."""
    paths = sorted(path for path, hits in service.hits.items() for _ in hits)
    service.hits.clear()
    return paths
