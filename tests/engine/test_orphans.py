import select
import subprocess
import sys

import pytest

CHILD = """
import sys, time
from engine.orphans import wait_until_orphaned
print("started", flush=True)
time.sleep(float(sys.argv[2]))
wait_until_orphaned(int(sys.argv[1]))
print("orphaned")
"""
PARENT = """
import os, subprocess, sys
subprocess.run([sys.executable, "-c", sys.argv[1], str(os.getpid()), sys.argv[2]])
"""


@pytest.mark.slow
@pytest.mark.parametrize("starts_waiting_after", [0, 1.5])
def test_a_child_waits_until_its_parent_is_killed(starts_waiting_after):
    command = [sys.executable, "-c", PARENT, CHILD, str(starts_waiting_after)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "started\n"
        has_spoken = bool(select.select([parent.stdout], [], [], 0.6)[0])
        parent.kill()
        assert not has_spoken
        assert parent.communicate(timeout=30)[0] == "orphaned\n"
