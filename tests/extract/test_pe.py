import re
import struct
from collections import Counter

import numpy as np
import pefile
import pytest
from scipy.stats import entropy

import malsift
from malsift.extract.parse import parse
from malsift.extract.windows.byte_statistics import histograms, string_statistics

from builders import installed
from helpers import real

FILES = installed("distlib", "*.exe")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_real_files_equal_pefile(path):
    features, theirs = parse(path.read_bytes()).features, pefile.PE(data=path.read_bytes())
    imports = {
        f"import::{dll.dll.decode().lower()}!{f.name.decode()}"
        for dll in theirs.DIRECTORY_ENTRY_IMPORT
        for f in dll.imports
    }
    assert {name for name in features if name.startswith("import::")} == imports
    assert features["sections::count"] == len(theirs.sections)
    for section in theirs.sections:
        name = section.Name.rstrip(b"\0").decode()
        assert features[f"section_size::{name}"] == section.SizeOfRawData
        assert features[f"section_vsize::{name}"] == section.Misc_VirtualSize
        unpadded = section.get_data()[
            : section.Misc_VirtualSize
        ]  # as in EMBER; pefile's own entropy counts the padding
        assert features[f"section_entropy::{name}"] == pytest.approx(section.entropy_H(unpadded), abs=1e-6)
    assert features["header::timestamp"] == theirs.FILE_HEADER.TimeDateStamp
    assert f"header::machine={pefile.MACHINE_TYPE[theirs.FILE_HEADER.Machine].rpartition('_')[2]}" in features
    assert (
        "header::dll_characteristics=NX_COMPAT" in features
    ) == theirs.OPTIONAL_HEADER.IMAGE_DLLCHARACTERISTICS_NX_COMPAT
    assert features["directory::import.size"] == theirs.OPTIONAL_HEADER.DATA_DIRECTORY[1].Size


@pytest.mark.parametrize("size", [3, 1500, 2048, 70_001, 2**20 + 77])
def test_byte_statistics_equal_a_plain_reading_of_their_definitions(size):
    rng = np.random.default_rng(size)
    pieces = [bytes(700), b"plain text, C:\\x HTTP://y HKEY_ MZ", rng.bytes(1500), b"abcd\0abcde\0", b"z" * 900]
    data = b"".join(pieces[n] for n in rng.integers(5, size=size // 300 + 2))[:size]
    joint = np.zeros((16, 16), int)
    for start in range(0, max(1, len(data) - 2047), 1024):
        halves = np.bincount(np.frombuffer(data[start : start + 2048], np.uint8) >> 4, minlength=16)
        joint[min(15, int(-4 * sum(count / 2048 * np.log2(count / 2048) for count in halves if count)))] += halves
    assert histograms(data) == ([data.count(value) for value in range(256)], joint.ravel().tolist())
    strings, ours = re.findall(rb"[\x20-\x7f]{5,}", data), string_statistics(data)
    counts = Counter(b"".join(strings))
    assert (ours["numstrings"], ours["printabledist"]) == (len(strings), [counts[value] for value in range(0x20, 0x80)])
    assert ours["entropy"] == pytest.approx(entropy(list(counts.values()), base=2) if counts else 0, abs=1e-4)
    assert ours["urls"] == len(re.findall(rb"(?i)https?://", data))


def test_ember_lines_and_real_files_share_their_names():
    lines = malsift.extract_samples(real("raw/ember2017-head.jsonl"))
    ours = {name for path in FILES for name in parse(path.read_bytes()).features}
    assert {(sample.kind, sample.status, sample.label) for sample in lines} == {("pe", "ok", "benign")}
    shared = {name for sample in lines for name in sample.features} & ours
    assert {
        "header::characteristics=CHARA_32BIT_MACHINE",
        "header::subsystem=WINDOWS_GUI",
        "header::magic=PE32",
    } <= shared
    assert {
        "import::kernel32.dll!GetLastError",
        "section_entropy::.text",
        "general::has_resources",
        "strings::MZ",
    } <= shared
    assert {name for name in ours if name.startswith(("byte::", "general::", "strings::", "sections::"))} <= shared


def patched(offset, value, form="<I"):
    data = bytearray(installed("distlib", "t32.exe")[0].read_bytes())
    struct.pack_into(form, data, struct.unpack_from("<I", data, 0x3C)[0] + offset, value)
    return bytes(data)


def test_damage_is_never_ok():
    whole = FILES[0].read_bytes()
    assert parse(patched(24 + 104, 0x7FFF0000)).error == "its import table cannot be read"
    assert parse(patched(6, 0xFFFF, "<H")).status in ("partial", "error")
    assert parse(whole[: len(whole) // 2]).status == "partial"
    assert parse(whole[:100]).status == "error"
