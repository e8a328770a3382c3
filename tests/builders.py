"""Tiny harmless samples, built from the formats' specifications, and benign real ones from installed packages."""

import io
import json
import struct
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from PIL import Image

SEND = "android/telephony/SmsManager", "sendTextMessage"


def installed(package, pattern):
    return sorted(Path(file.locate()) for file in distribution(package).files if file.match(pattern))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()


def binary_xml(root, utf8=False, attribute="name"):
    """An element is (tag, android:name or package, *children)."""
    strings, body = [attribute, "package"], []

    def number(text):
        strings.extend([text] * (text not in strings))
        return strings.index(text)

    def add(tag, value, *children):
        attributes = (
            struct.pack("<iIIHBBI", -1, tag == "manifest", number(value), 8, 0, 3, number(value)) if value else b""
        )
        body.append(
            struct.pack(
                "<HHIIiiIHHHHHH", 0x102, 16, 36 + len(attributes), 1, -1, -1, number(tag), 20, 20, bool(value), 0, 0, 0
            )
        )
        body.append(attributes)
        for child in children:
            add(*child)
        body.append(struct.pack("<HHIIiiI", 0x103, 16, 24, 1, -1, -1, number(tag)))

    add(*root)
    encoded = [
        bytes([len(s), len(s)]) + s.encode() + b"\0"
        if utf8
        else struct.pack("<H", len(s)) + s.encode("utf-16-le") + b"\0\0"
        for s in strings
    ]
    offsets = b"".join(struct.pack("<I", sum(map(len, encoded[:n]))) for n in range(len(encoded)))
    text = b"".join(encoded) + bytes(-sum(map(len, encoded)) % 4)
    pool = struct.pack(
        "<HHIIIIII", 1, 28, 28 + len(offsets) + len(text), len(strings), 0, 0x100 * utf8, 28 + len(offsets), 0
    )
    content = pool + offsets + text + struct.pack("<HHII", 0x180, 8, 12, 0x01010003) + b"".join(body)
    return struct.pack("<HHI", 3, 8, 8 + len(content)) + content


def manifest(*permissions, package="org.example", **options):
    launcher = ("activity", ".Main", ("intent-filter", "", ("action", "android.intent.action.MAIN")))
    application = ("application", "", launcher, ("service", "Sync"), ("provider", "other.Files"))
    requests = [("uses-permission", f"android.permission.{name}") for name in permissions]
    return binary_xml(
        ("manifest", package, *requests, ("uses-feature", "android.hardware.camera"), application), **options
    )


def dex(methods=(), texts=(), defined=(), start=0):
    types = sorted({f"L{name};" for name in [*(owner for owner, _ in methods), *defined]})
    strings = sorted({*types, *(name for _, name in methods), *texts})
    tables = [
        (len(types), b"".join(struct.pack("<I", strings.index(name)) for name in types)),
        (0, b""),
        (0, b""),
        (
            len(methods),
            b"".join(struct.pack("<HHI", types.index(f"L{owner};"), 0, strings.index(name)) for owner, name in methods),
        ),
        (len(defined), b"".join(struct.pack("<I28x", types.index(f"L{name};")) for name in defined)),
    ]
    place, places = start + 0x78 + 4 * len(strings), [len(strings), start + 0x78]
    for count, content in tables:
        places += [count, place]
        place += len(content)
    encoded = [bytes([len(text)]) + text.encode() + b"\0" for text in strings]
    ids = b"".join(struct.pack("<I", place + sum(map(len, encoded[:n]))) for n in range(len(encoded)))
    return (
        b"dex\n035\0".ljust(0x38, b"\0")
        + struct.pack("<12I16x", *places)
        + ids
        + b"".join(c for _, c in tables)
        + b"".join(encoded)
    )


def dex_container(*methods):
    """Version 41, with a DEX file for each list of methods."""
    data, starts = bytearray(), []
    for own in methods:
        starts.append(len(data))
        data += dex(own, start=len(data)).replace(b"035", b"041", 1)
    for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
        struct.pack_into("<I", data, start + 0x20, end - start)
        struct.pack_into("<II", data, start + 0x70, len(data), start)
    return bytes(data)


def apk(*permissions, methods=(), package="org.example", **more):
    return zipped({"AndroidManifest.xml": manifest(*permissions, package=package), "classes.dex": dex(methods), **more})


def report(apis, keys=(), **more):
    return json.dumps(
        {"behavior": {"apistats": {"1": apis}, "summary": {"regkey_written": list(keys)}}, **more}
    ).encode()


def png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()
