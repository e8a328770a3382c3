"""Snapshots, fuzzing, and the workers' limits."""

import hashlib
import json
import os
import sys
from collections import Counter

import numpy as np
import pytest

from malsift.extract import pool
from malsift.extract.parse import parse
from malsift.extract.sample import EXTRACTOR_VERSION

from builders import SEND, apk, dex, installed, manifest, report, zipped
from helpers import FIXTURES


def snapshot(path):
    features = parse(path.read_bytes()).features
    listed = "".join(f"{name}={value:.4g}\n" for name, value in sorted(features.items()))
    return {
        "kinds": Counter(name.partition("::")[0] for name in features),
        "digest": hashlib.sha256(listed.encode()).hexdigest(),
    }


def test_features_change_only_with_the_extractors_version():
    files = installed("uiautomator2", "*.apk") + installed("distlib", "t*.exe")
    assert {path.name: snapshot(path) for path in files} == json.loads(
        (FIXTURES / f"extractor-v{EXTRACTOR_VERSION}.json").read_text()
    )


def mutants(content, count):
    rng = np.random.default_rng(len(content))
    for _ in range(count):
        data = bytearray(content[: rng.integers(1, len(content))] if rng.random() < 0.1 else content)
        for place in rng.integers(min(len(data), 1024), size=rng.integers(1, 6)):
            data[place : place + 4] = [b"\xff" * 4, bytes(4), rng.bytes(1), b"\xff\xff\xff\x7f"][rng.integers(4)].ljust(
                4, b"\0"
            )
        yield bytes(data)


SEEDS = {
    "zip": (apk("CAMERA", methods=[SEND]), bytes),
    "manifest": (manifest("CAMERA"), lambda content: zipped({"AndroidManifest.xml": content})),
    "UTF-8 manifest": (manifest("CAMERA", utf8=True), lambda content: zipped({"AndroidManifest.xml": content})),
    "dex": (dex([SEND], ["http://a.example"], ["android/x"]), lambda content: apk(**{"classes2.dex": content})),
    "report": (report({"A": 1}, ["HKCU\\x"]), bytes),
}


@pytest.mark.parametrize("part", SEEDS)
def test_fuzzed_input_raises_nothing_and_is_never_ok_without_features(part):
    content, wrap = SEEDS[part]
    samples = [parse(wrap(mutant)) for mutant in mutants(content, 1500)]
    assert all(bool(sample.features) == (sample.status in ("ok", "partial")) for sample in samples)
    assert all(sample.error for sample in samples if sample.status != "ok")
    assert sum(sample.status != "ok" for sample in samples) > 100


def test_fuzzed_pe_files_each_get_a_line(tmp_path):
    for number, mutant in enumerate(mutants(installed("distlib", "t32.exe")[0].read_bytes(), 200)):
        (tmp_path / str(number)).write_bytes(mutant)
    paths = [str(tmp_path / str(number)) for number in range(200)]
    samples = list(pool.parse_files(paths, 2))
    assert [sample.id for sample in samples] == paths
    assert not [sample.error for sample in samples if "the parser failed" in (sample.error or "")]


FAULTY = """
import os, time
from malsift.extract import worker
from malsift.extract.sample import Sample
faults = {"crash": os.abort, "hang": lambda: time.sleep(99), "greed": lambda: bytearray(5 * 2**30)}
faults["noise"] = lambda: print("x", flush=True)
worker.parse_file = lambda path: (faults.get(path.name, int)(), Sample(features={"pid": os.getpid()}))[1]
worker.main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit is Linux's")
def test_a_crash_a_hang_or_greed_costs_one_sample(monkeypatch):
    monkeypatch.setattr(pool, "COMMAND", [sys.executable, "-c", FAULTY])
    monkeypatch.setattr(pool, "MAX_SECONDS", 3)
    samples = list(pool.parse_files(["a", "crash", "b", "hang", "greed", "noise", "c"], 2))
    assert [sample.error for sample in samples] == [
        None,
        "the parser crashed",
        None,
        "parsing took over 3 s",
        "the parser failed: MemoryError()",
        None,
        None,
    ]


def test_workers_are_recycled_and_all_used(monkeypatch):
    monkeypatch.setattr(pool, "COMMAND", [sys.executable, "-c", FAULTY])
    assert len({sample.features["pid"] for sample in pool.parse_files("abcdefgh", 2)}) == 2
    monkeypatch.setattr(pool, "_SAMPLES_PER_PROCESS", 2)
    assert len({sample.features["pid"] for sample in pool.parse_files("abcdef", 1)}) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="named pipes and undecodable names")
def test_odd_files_and_a_module_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    (tmp_path / "msgspec.py").write_text("raise SystemExit")
    (tmp_path / os.fsdecode(b"\xff.apk")).write_bytes(apk())
    os.mkfifo("pipe")
    samples = pool.parse_files([os.fsdecode(b"\xff.apk"), "pipe", "gone"], 1)
    assert [(sample.id, sample.status) for sample in samples] == [
        ("\\xff.apk", "ok"),
        ("pipe", "error"),
        ("gone", "error"),
    ]
