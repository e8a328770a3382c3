"""A zip, read in memory as Android reads it.

Android trusts the central directory and ignores checksums, encryption flags and versions. Malware falsifies those to
stop stricter readers, Python's among them.
"""

import contextlib
import struct
import zlib
from typing import NamedTuple

from malsift.extract.sample import MAX_EXPANDED_BYTES, Unreadable

_END, _ENTRY, _LOCAL = struct.Struct("<4s6xHII"), struct.Struct("<4s6xH8xIIHHH8xI"), struct.Struct("<26xHH")
_STORED, _DEFLATED = 0, 8


class _Member(NamedTuple):
    method: int
    packed_size: int
    size: int
    offset: int


class Allowance:
    """Bytes that may yet be taken from one sample, shared by the archives nested in it."""

    def __init__(self) -> None:
        self.left = MAX_EXPANDED_BYTES

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise Unreadable(f"it expands to more than {MAX_EXPANDED_BYTES >> 30} GB")


class Archive:
    def __init__(self, data: bytes, allowance: Allowance) -> None:
        self._data, self._allowance = data, allowance
        self.members: dict[str, _Member] = {}
        end = data.rfind(b"PK\x05\x06", max(0, len(data) - 65_557))
        if end < 0:
            raise Unreadable("its zip directory is missing; is the file cut short?")
        try:
            _, count, _, place = _END.unpack_from(data, end)
            for _ in range(count):
                magic, method, packed, size, name, extra, comment, offset = _ENTRY.unpack_from(data, place)
                if magic != b"PK\x01\x02":
                    raise Unreadable("its zip directory is damaged")
                place += _ENTRY.size
                self.members.setdefault(
                    data[place : place + name].decode(errors="replace"), _Member(method, packed, size, offset)
                )
                place += name + extra + comment
        except struct.error as error:
            raise Unreadable("its zip directory is damaged") from error

    def read(self, name: str) -> bytes:
        member = self.members[name]
        self._allowance.spend(member.size)
        try:
            start = member.offset + _LOCAL.size + sum(_LOCAL.unpack_from(self._data, member.offset))
        except struct.error as error:
            raise Unreadable("it lies outside the file") from error
        if member.method != _STORED:
            with contextlib.suppress(zlib.error):
                packed = memoryview(self._data)[start : start + member.packed_size]
                if len(content := zlib.decompressobj(-15).decompress(packed, member.size + 1)) == member.size:
                    return content
            if member.method == _DEFLATED:
                raise Unreadable("it is damaged")
        # Under a made-up method, one part of Android inflates the bytes and another takes them as they are.
        return self._data[start : start + member.size]
