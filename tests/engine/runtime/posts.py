"""Steps that write to the fake service, and what it has received."""


def post(path, **options):
    extra = "".join(f", {name}: {value}" for name, value in options.items())
    return f"{{http: {{connection: Api, method: POST, path: {path}}}{extra}}}"


def counts(service):
    return {path: len(hits) for path, hits in service.hits.items() if hits}
