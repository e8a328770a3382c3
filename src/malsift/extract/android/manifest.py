"""The binary AndroidManifest.xml, as laid out in Android's ResourceTypes.h."""

import struct
from collections.abc import Iterator

from malsift.extract.sample import MAX_NAME_LENGTH, Unreadable

_STRING_POOL, _RESOURCE_MAP, _START, _END = 0x0001, 0x0180, 0x0102, 0x0103
_ANDROID_NAME = 0x01010003  # Android finds android:name by this number, whatever the attribute is called
_TYPE_STRING, _UTF8 = 3, 0x100
_COMPONENTS = {
    "activity": "activity",
    "service": "service_receiver",
    "receiver": "service_receiver",
    "provider": "provider",
}
_REQUESTS = {
    "uses-permission": "permission",
    "uses-permission-sdk-23": "permission",
    "uses-permission-sdk-m": "permission",
    "uses-feature": "feature",
}


class _Strings:
    def __init__(self, data: bytes, start: int) -> None:
        header, _, self._count, _, flags, strings = struct.unpack_from("<2xHIIIII", data, start)
        self._data, self._offsets, self._first, self._is_utf8 = data, start + header, start + strings, flags & _UTF8

    def __getitem__(self, number: int) -> str:
        if number >= self._count:
            return ""
        data, place = self._data, self._first + struct.unpack_from("<I", self._data, self._offsets + 4 * number)[0]
        if self._is_utf8:
            place += 1 + (data[place] >> 7)  # past the length in characters
            length = (data[place] & 0x7F) << 8 | data[place + 1] if data[place] & 0x80 else data[place]
            place += 1 + (data[place] >> 7)
            return data[place : place + min(length, MAX_NAME_LENGTH)].decode(errors="replace")
        (length,) = struct.unpack_from("<H", data, place)
        place += 2 + 2 * (length >> 15)
        return data[place : place + 2 * min(length, MAX_NAME_LENGTH)].decode("utf-16-le", "replace")


def _elements(data: bytes) -> Iterator[tuple[str, str, str]]:
    """Each element's parent, tag, and android:name or, for the root, package."""
    strings, resource_ids, parents = None, (), [""]
    (place,) = struct.unpack_from("<2xH", data)
    while place + 8 <= len(data):
        kind, header, size = struct.unpack_from("<HHI", data, place)
        if size < 8 or place + size > len(data):
            raise Unreadable("a chunk has an impossible size")
        if kind == _STRING_POOL and strings is None:
            strings = _Strings(data, place)
        elif kind == _RESOURCE_MAP:
            resource_ids = struct.unpack_from(f"<{max(0, size - header) // 4}I", data, place + header)
        elif kind == _START and strings is not None:
            tag, first, step, count = struct.unpack_from("<4xIHHH", data, place + header)
            value = ""
            for number in range(min(count, size // 20)):
                name, raw, value_type, typed = struct.unpack_from(
                    "<4xII3xBI", data, place + header + first + number * step
                )
                is_name = resource_ids[name] == _ANDROID_NAME if name < len(resource_ids) else strings[name] == "name"
                if strings[name] == "package" if len(parents) == 1 else is_name:
                    value = value or strings[typed if value_type == _TYPE_STRING else raw]
            yield parents[-1], strings[tag], value
            parents.append(strings[tag])
        elif kind == _END and len(parents) > 1:
            parents.pop()
            if len(parents) == 1:
                return  # Android reads nothing behind the root
        place += size
    raise Unreadable("it ends before its root element does")


def manifest_features(data: bytes) -> Iterator[str]:
    package = ""
    try:
        for parent, tag, name in _elements(data):
            if not parent:
                if tag != "manifest":
                    raise Unreadable("its root is not <manifest>")
                package = name
            elif not name:
                continue
            elif tag in _REQUESTS:
                yield f"{_REQUESTS[tag]}::{name}"
            elif tag in _COMPONENTS and parent == "application":
                relative = name.startswith(".") or "." not in name
                yield f"{_COMPONENTS[tag]}::{package + '.' + name.removeprefix('.') if relative else name}"
            elif tag in ("action", "category") and parent == "intent-filter":
                yield f"intent::{name}"
    except (struct.error, IndexError) as error:
        raise Unreadable("it points outside itself") from error
