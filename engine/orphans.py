"""How a child process learns that its parent has ended, even by SIGKILL.

A closed pipe does not tell: a busy child is not reading it, and a fork of the parent may hold it open. The JavaScript
helper imports this file by its path and without `site`, so it imports only built-in modules.
"""

import os
import time

_POLL_SECONDS = 0.25


def wait_until_orphaned(parent_pid: int) -> None:
    """Blocks while that process is this one's parent.

    The parent passes its own id, because it may have ended before the child could ask for it.
    """
    while os.getppid() == parent_pid:
        time.sleep(_POLL_SECONDS)
