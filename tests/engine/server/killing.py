"""A project with slow operations, and one that kills its own process until the file `mended` exists."""

PROJECT = """
    operations:
      Slow:
        api: {path: /slow, auth: none}
        steps: [respond: {status: 202}, http: {connection: Api, path: /slow}]
      Pay:
        api: {path: /pay, auth: none}
        steps:
          - http: {connection: Api, path: /slow}
          - http: {connection: Api, method: POST, path: /charge}
      Kill:
        api: {path: /kill, auth: none}
        steps: [{python: "tools.py:die", idempotent: true}]
"""
FILES = {
    "tools.py": """
        import os, pathlib, signal

        def die():
            if not pathlib.Path(__file__).with_name("mended").exists():
                os.kill(os.getpid(), signal.SIGKILL)
    """
}
