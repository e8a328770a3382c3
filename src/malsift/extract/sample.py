"""What an extractor gives, and the limits under which it runs. docs/samples.md lists them."""

import msgspec

# Raise it whenever the same file would give other features; models and extracted data record it.
EXTRACTOR_VERSION = 1

MAX_FILE_BYTES = 2**30
MAX_EXPANDED_BYTES = 2**30  # all that is inflated from one sample
MAX_MEMORY_BYTES = 4 * 2**30
MAX_SECONDS = 60
MAX_FEATURES = 200_000
MAX_NAME_LENGTH = 512
MAX_PARTS = 1000  # APKs in a bundle, DEX files in an APK, and those in a container


class Unreadable(Exception):
    """A sample, or a part of one, is malformed or past a limit."""


class Sample(msgspec.Struct):
    id: str = ""
    sha256: str | None = None
    kind: str = "unknown"  # apk, pe, report, image, drebin or calls
    status: str = "ok"  # or partial, empty, error
    error: str | None = None
    target: str | None = None  # the SHA-256 of the file that a report is about
    label: str | None = None
    family: str | None = None
    time: str | None = None
    features: dict[str, float] = {}

    def add_fault(self, fault: str) -> None:
        self.status, self.error = "partial", self.error or fault
