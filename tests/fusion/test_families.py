import csv
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from builders import png, report

pytest.importorskip("torch")

TINY = {"resnet18": "none", "resnet50": "none", "size": 32, "frozen_size": 32, "capsnet_epochs": 8, "resnet_epochs": 2}
OPTIONS = [part for name, value in TINY.items() for part in ("--option", f"{name}={value}")]


def behaviour(family, rng):
    """Synthetic: each family favours its own calls and keys."""
    calls = {f"Call{n}": int(rng.integers(1, 9)) + 20 * (n % 3 == family) for n in range(30)}
    return report(calls, [f"HKLM\\{family}\\{n}" for n in rng.permutation(6)[:4]])


def test_reports_train_a_model_that_names_families_without_pytorch(cli, tmp_path):
    rng, names, model = np.random.default_rng(0), ["benign", "emotet", "qbot"], tmp_path / "m"
    for family, name in enumerate(names):
        (tmp_path / "reports" / name).mkdir(parents=True)
        for n in range(40):
            (tmp_path / "reports" / name / f"{n}.json").write_bytes(behaviour(family, rng))
    run = cli(
        "train",
        tmp_path / "reports",
        "-o",
        model,
        "--learner",
        "fusion",
        *OPTIONS,
        "--json",
        "--report",
        tmp_path / "page",
    )
    assert run.json["test"]["accuracy"] > 0.9
    assert {"all_features", "ranking", "capsnet", "resnet18", "pixel svm"} <= set(run.json["baselines"])
    assert "capsnet" in (tmp_path / "page").read_text()
    assert b"site-packages" not in zipfile.ZipFile(model).read("model.onnx")

    new = [
        *(behaviour(family, rng) for family in range(3)),
        b"{}",
        report({"Unheard": 1}),
        png(np.ones((28, 28), np.uint8)),
    ]
    (tmp_path / "new").mkdir()
    for n, content in enumerate(new):
        (tmp_path / "new" / str(n)).write_bytes(content)
    script = "import sys, malsift; found = malsift.load(sys.argv[1]).scan(sys.argv[2]); "
    script += "print(*(one.verdict for one in found), 'torch' in sys.modules)"
    said = subprocess.run(
        [sys.executable, "-c", script, model, tmp_path / "new"], capture_output=True, text=True, check=True
    )
    assert said.stdout.split() == [*names, "error", "error", "error", "False"]
    assert cli("evaluate", model, tmp_path / "reports", "--json").json["test"]["accuracy"] > 0.9
    assert "cannot be explained" in cli("scan", model, tmp_path / "new", "--explain").err


def test_reproduce_type3_and_its_kept_folds(cli, tmp_path, monkeypatch):
    rng, folder = np.random.default_rng(0), tmp_path / "images"
    folder.mkdir()
    for n in range(90):
        pixels = rng.integers(60, size=(28, 28, 3), dtype=np.uint8)
        pixels[9 * (n % 3) : 9 * (n % 3) + 9] += 150
        (folder / f"family{n % 3}.{n}.png").write_bytes(png(pixels))
    command = (
        "reproduce",
        "type3",
        folder,
        "--full",
        "--repeats",
        1,
        "--experiment",
        "api+dll",
        *OPTIONS,
        "-o",
        tmp_path,
        "--json",
    )
    first = cli(*command).json
    figures = {(row["method"], row["metric"]): row["paper_split"] for row in first["experiments"][0]["rows"]}
    assert figures["fusion", "accuracy"] > 0.9
    assert figures["resnet18", "parameters"] == 11_176_512 + 3 * 513
    assert figures["alexnet", "parameters"] > figures["googlenet", "parameters"]
    with (tmp_path / "api+dll/paper-split/confusions.csv").open() as file:
        assert sum(int(row["rows"]) for row in csv.DictReader(file) if row["method"] == "voting") == 18
    monkeypatch.delattr("malsift.fusion.ensemble.Workshop")
    assert cli(*command).json == first
