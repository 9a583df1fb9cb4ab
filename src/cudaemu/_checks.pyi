def begin(kinds: str) -> None:
    """Look for these kinds, with commas between, until the matching `end`. Raises ValueError for an unknown one."""

def end() -> bytes:
    """The findings since `begin`, as JSON."""

def validate(kinds: str) -> None:
    """Raises ValueError for an unknown kind."""

def remember_source(name: str, text: bytes) -> None:
    """Let reports quote a source that is in no file."""
