"""Verdicts as JUnit XML, which CI services display."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING
from xml.etree import ElementTree

if TYPE_CHECKING:
    from engine.testing.runner import Verdict

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_report(project: str, verdicts: Sequence[Verdict]) -> str:
    totals = {
        "name": project,
        "tests": str(len(verdicts)),
        "failures": str(sum(not verdict.passed for verdict in verdicts)),
        "errors": "0",
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for name, file, failures, seconds, _ in verdicts:
        case = ElementTree.SubElement(suite, "testcase", name=name, classname=project, file=file, time=f"{seconds:.3f}")
        if failures:
            ElementTree.SubElement(case, "failure", message=failures[0].message).text = "\n".join(map(str, failures))
    ElementTree.indent(root)
    text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], ElementTree.tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'
