"""What an editor asks about projects that are being written. It is all worked out from what `check` reads."""
