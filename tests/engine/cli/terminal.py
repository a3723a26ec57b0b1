"""The real command on a pseudo-terminal."""

import os
import pty
import re
import select


class Terminal:
    def __init__(self, workspace, *arguments):
        self._main, side = pty.openpty()
        self.process = workspace.start(*arguments, stdin=side, stderr=side, env={"TERM": "xterm", "COLUMNS": "100"})
        os.close(side)
        self._seen = b""

    def wait_for(self, text):
        while text not in re.sub(r"\x1b\[[0-9;?]*\w", "", self._seen.decode(errors="replace")):
            assert select.select([self._main], [], [], 60)[0], self._seen
            self._seen += os.read(self._main, 65536)

    def type(self, line):
        os.write(self._main, line.encode() + b"\n")
