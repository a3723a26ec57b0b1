"""JavaScript scripts, on QuickJS.

A script is checked in this process and run in a helper process. QuickJS cannot call back into Python under a time
limit, counts the CPU of all threads, and takes its time zone from the process; a helper has none of these problems,
and can be stopped at any moment.
"""

from engine.script.javascript.script import compile_javascript

__all__ = ["compile_javascript"]
