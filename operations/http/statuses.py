"""Whether and when a request that has failed with an HTTP status is worth sending again."""

import re
import time
from collections.abc import Mapping


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that `Retry-After` asks for, as a number or a date. Header names are in lower case."""
    text = headers.get("retry-after", "").strip()
    if not text:
        return None
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        return float(text)
    from email.utils import mktime_tz, parsedate_tz

    try:
        until, sent = parsedate_tz(text), parsedate_tz(headers.get("date", ""))
        # The server's own clock is the better reference, since ours may differ from it.
        return max(0.0, mktime_tz(until) - (mktime_tz(sent) if sent else time.time())) if until else None
    except (ValueError, OverflowError):
        return None
