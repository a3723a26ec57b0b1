"""Where downloads and indexes are kept. All of it can be deleted at any time."""

import os
from pathlib import Path


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("STUDIOLO_CACHE") or user_cache_path("studiolo")).expanduser().absolute()
