"""Which media types are files, and not text or data."""

_STARTS = (
    *("image/", "audio/", "video/", "font/"),
    *("application/vnd.openxmlformats-", "application/vnd.oasis.opendocument.", "application/vnd.ms-"),
)
_APPLICATIONS = """pdf x-pdf msword zip x-zip x-zip-compressed gzip x-gzip x-tar x-gtar x-bzip2 x-xz x-7z-compressed
zstd vnd.rar x-rar-compressed epub+zip""".split()  # noqa: SIM905


def is_file_type(media_type: str) -> bool:
    """`media_type` is in lower case, without parameters. An image such as SVG is text, and so stays text."""
    if media_type.endswith(("+xml", "+json")):
        return False
    return media_type.startswith(_STARTS) or media_type.removeprefix("application/") in _APPLICATIONS
