"""Drebin's eight feature sets from an APK, or from all APKs of an XAPK or APKS bundle."""

import re

from malsift.extract.android.archive import Allowance, Archive
from malsift.extract.android.calls import call_features, string_features
from malsift.extract.android.dex import read_dex
from malsift.extract.android.manifest import manifest_features
from malsift.extract.sample import MAX_PARTS, Sample, Unreadable

MANIFEST = "AndroidManifest.xml"


def extract_apk(data: bytes, sample: Sample) -> None:
    allowance = Allowance()
    archive = Archive(data, allowance)
    names: set[str] = set()
    methods: set[tuple[str, str]] = set()
    defined: set[str] = set()

    def read_apk(apk: Archive, prefix: str) -> None:
        code = [name for name in apk.members if re.fullmatch(r"classes\d*\.dex", name)]
        if len(code) > MAX_PARTS:
            raise Unreadable(f"it has more than {MAX_PARTS:,} DEX files")
        for name in [MANIFEST, *code]:
            try:
                if name == MANIFEST:
                    names.update(manifest_features(apk.read(name)))
                    continue
                for dex in read_dex(apk.read(name)):
                    methods.update(dex.methods)
                    defined.update(dex.defined)
                    names.update(string_features(dex.strings, ("javax/crypto/Cipher", "getInstance") in dex.methods))
            except Unreadable as error:
                if allowance.left < 0:
                    raise
                sample.add_fault(f"{prefix}{name}: {error}")

    if MANIFEST in archive.members:
        read_apk(archive, "")
    else:
        parts = [name for name in archive.members if name.lower().endswith(".apk")]
        if not 0 < len(parts) <= MAX_PARTS:
            sample.kind = "apk" if parts else "unknown"
            raise Unreadable(
                f"it holds more than {MAX_PARTS:,} APKs" if parts else f"it is a zip with no {MANIFEST} and no APK"
            )
        for part in parts:
            apk = Archive(archive.read(part), allowance)
            if MANIFEST not in apk.members:
                raise Unreadable(f"{part} has no {MANIFEST}; bundles within bundles are not read")
            read_apk(apk, f"{part}: ")
    names.update(call_features(method for method in methods if method[0] not in defined))
    sample.features = dict.fromkeys(sorted(names), 1)
