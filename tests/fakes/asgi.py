"""Serves an ASGI application on a thread."""

import socket
import threading
from contextlib import contextmanager

import uvicorn


@contextmanager
def serving(application):
    """Gives its address."""
    server = uvicorn.Server(uvicorn.Config(application, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(30)
