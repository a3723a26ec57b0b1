"""Times appending in a script loop, which would take a hundred times as long for ten times the passes if it copied.

uv run python benchmarks/appends.py
"""

import time
from statistics import median

import engine

APPENDS = {
    "array": "a = Array(); i = 0; While(i < PASSES, a[Length(a)] = i; i++); Length(a)",
    "global array": "$a = Array(); i = 0; While(i < PASSES, $a[Length($a)] = i; i++); Length($a)",
    "string": 's = ""; i = 0; While(i < PASSES, s = s + "0123456789"; i++); Length(s) / 10',
    "global string": '$s = ""; i = 0; While(i < PASSES, $s += "0123456789"; i++); Length($s) / 10',
}


def seconds(script, passes):
    text = f"$jitterbit.scripting.while.max_iterations = {passes}; " + script.replace("PASSES", str(passes))
    start = time.process_time()
    assert engine.evaluate(text) == passes
    return time.process_time() - start


if __name__ == "__main__":
    for name, script in APPENDS.items():
        few, many = (median(seconds(script, passes) for _ in range(5)) for passes in (20_000, 200_000))
        print(f"{name}: {few:.2f} s for 20,000 appends, and {many / few:.1f} times as long for 200,000")
