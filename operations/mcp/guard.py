"""A program that runs an MCP server as its child, and ends it if the process that wants it is killed.

A server should end when its input closes, but a busy or careless one does not. Usage: guard.py OWNER_PID COMMAND...
It must lead a process group. It runs without `site`, so that the server starts soon.
"""

import os
import signal
import subprocess
import sys
import threading
import time

_GRACE_SECONDS = 1


def _end_when_orphaned(owner: int) -> None:
    from pathlib import Path

    # `engine` is installed beside `operations`.
    sys.path.append(str(Path(__file__).parents[2]))
    from engine import wait_until_orphaned

    wait_until_orphaned(owner)
    for number in (signal.SIGTERM, signal.SIGKILL):
        time.sleep(_GRACE_SECONDS)
        os.killpg(os.getpid(), number)


def main(owner: int, command: list[str]) -> None:
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f'cannot run "{command[0]}": {error.strerror}')
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The pipes are the server's alone, so that the owner sees them close with it.
    os.close(0)
    os.close(1)
    threading.Thread(target=_end_when_orphaned, args=(owner,), daemon=True).start()
    code = server.wait()
    try:
        os.write(2, (f"\n(exit code {code})" if code >= 0 else f"\n(ended by signal {-code})").encode())
    finally:
        # What the server has started goes with it.
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
