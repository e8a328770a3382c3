"""A worker process: paths, or contents behind a zero byte, come in and samples go out.

Each message on standard input and output follows its length, and a sample is MessagePack.
"""

import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import IO

import msgspec

from malsift.extract.parse import parse, parse_file
from malsift.extract.sample import MAX_MEMORY_BYTES, Sample


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(4, "little") + message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    """Empty once the other side is gone."""
    return stream.read(int.from_bytes(stream.read(4), "little"))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    if sys.platform != "win32":
        import resource

        for limit, value in ((resource.RLIMIT_DATA, MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
            with contextlib.suppress(ValueError):  # a lower limit is in force
                resource.setrlimit(limit, (value, value))
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get into a reply
    while request := receive(sys.stdin.buffer):
        try:
            reply = msgspec.msgpack.encode(parse_file(Path(os.fsdecode(request))) if request[0] else parse(request[1:]))
        except Exception as error:
            reply = msgspec.msgpack.encode(Sample(status="error", error=f"the parser failed: {error!r:.200}"))
        send(replies, reply)


if __name__ == "__main__":
    main()
