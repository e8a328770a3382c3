"""The tables at the head of a DEX file: which methods it refers to, which classes it defines, and its strings.

They list references, not call sites, and no code is decoded.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from malsift.extract.sample import MAX_NAME_LENGTH, MAX_PARTS, Unreadable

FRAMEWORK = (
    "android/",
    "java/",
    "javax/",
    "dalvik/",
    "com/android/",
    "org/apache/http/",
    "org/json/",
    "org/w3c/",
    "org/xml",
)
_MOST_IDS = 2**16  # of types and of methods, which instructions number in 16 bits
_CONTAINER_VERSION, _CONTAINER_HEADER = b"041", 0x78


@dataclass(frozen=True)
class Dex:
    methods: set[tuple[str, str]]  # class and name, where the class is named like one of the framework's
    defined: set[str]  # its own classes that are named so, as the support library's are
    strings: bytes  # each behind its length and before a zero


def read_dex(data: bytes) -> Iterator[Dex]:
    """From version 41 a file is a container of several, end to end. All their offsets count from its start."""
    header = 0
    for _ in range(MAX_PARTS):
        if not data.startswith(b"dex\n", header):
            raise Unreadable("it is not a DEX file")
        yield _tables(data, header)
        if data[4:7] < _CONTAINER_VERSION:
            return
        size, whole = (int.from_bytes(data[header + at : header + at + 4], "little") for at in (0x20, 0x70))
        header += max(size, _CONTAINER_HEADER)
        if header >= whole:
            return
    raise Unreadable(f"it holds more than {MAX_PARTS:,} DEX files")


def _tables(data: bytes, header: int) -> Dex:
    try:
        places = struct.unpack_from("<12I", data, header + 0x38)  # each table's length and offset

        def table(number: int, width: int) -> memoryview:
            count, start = places[2 * number : 2 * number + 2]
            if start + count * width > len(data) or (number and count > _MOST_IDS):
                raise Unreadable("its tables point outside it, or are larger than the format allows")
            return memoryview(data)[start : start + count * width]

        @cache
        def text(place: int) -> str:
            while data[place] & 0x80:  # the length, in ULEB128
                place += 1
            return data[place + 1 : data.index(b"\0", place + 1, place + 65_536)][:MAX_NAME_LENGTH].decode(
                errors="replace"
            )

        strings = table(0, 4).cast("I")
        types = (text(strings[string])[1:-1] for string in table(1, 4).cast("I"))  # without the L and the semicolon
        names = {number: name for number, name in enumerate(types) if name.startswith(FRAMEWORK)}
        return Dex(
            {
                (names[own], text(strings[name]))
                for own, name in struct.iter_unpack("<H2xI", table(4, 8))
                if own in names
            },
            {names[own] for (own,) in struct.iter_unpack("<I28x", table(5, 32)) if own in names},
            b"\0" + data[min(strings) : data.find(b"\0", max(strings) + 1) + 1] if strings else b"",
        )
    except (struct.error, ValueError, IndexError) as error:
        raise Unreadable("its tables point outside it") from error
