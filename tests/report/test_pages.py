import csv
import io
import os
import shutil

import numpy as np
import pytest

import malsift
from malsift.report.plotting import image

from helpers import as_columns, planted, write_csv

NAMES = ["<img src=x onerror=alert(1)>", "=1+1", r"$\frac{$", "\x1b[2Jclear", "</table><script>alert(2)</script>"]


@pytest.fixture
def hostile(tmp_path):
    X, y = planted(columns=12)
    columns = as_columns(X, y, ("benign", "<b>$x^$"))
    dates = {"seen": np.datetime64("2020-01-01") + np.arange(len(y)), "name": [f"=cmd|{n}" for n in range(len(y))]}
    return write_csv(
        tmp_path / "<i>apps.csv", dict(zip(NAMES + list(columns)[5:], columns.values(), strict=True)) | dates
    )


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, chromium_sandbox=os.geteuid() != 0)


def shown(browser, path):
    """The page's text, once it is known to load nothing, fail nowhere and fit a laptop and a phone."""
    page, events = browser.new_page(offline=True), []
    page.on(
        "request",
        lambda request: request.url == path.as_uri() or request.url.startswith("data:") or events.append(request),
    )
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.goto(path.as_uri())
    for width in (1366, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth > 0)")
    assert not page.query_selector_all("script, b, i, img[src=x]")
    assert not events
    return page.inner_text("body")


def test_pages_of_train_and_evaluate(browser, cli, hostile, tmp_path):
    options, model = ("--time", "seen", "--prevalence", 0.01, "--report", tmp_path / "page.html"), tmp_path / "m"
    assert cli("train", hostile, "-o", model, "--fpr", 0.1, *options).status == 0
    text = shown(browser, tmp_path / "page.html")
    for part in (
        "rows held out from training",
        "AUT",
        "of its alarms",
        "malsift train",
        r"\x1b[2Jclear",
        *NAMES[:3],
        NAMES[4],
    ):
        assert part in text
    assert cli("evaluate", model, hostile, *options).status == 0
    text = shown(browser, tmp_path / "page.html")
    assert "say nothing about new samples" in text
    assert "never seen" not in text


@pytest.mark.parametrize("command", [("compare", "--method", "ga"), ("reproduce", "owl"), ("reproduce", "icgo")])
def test_pages_of_studies(command, browser, cli, hostile, tmp_path):
    data = ("--experiment", "engineering") if "icgo" in command else (hostile, "--drop", "seen")
    run = cli(*command, *data, "--evaluations", 100, "--repeats", 2, "-o", tmp_path, "--report", tmp_path / "page.html")
    assert run.status == 0
    assert "mean rank" in shown(browser, tmp_path / "page.html")


def test_names_stay_text_in_the_terminal_csv_and_plots(cli, hostile, tmp_path):
    result = malsift.train(hostile, time="seen", fpr=0.1)
    result.detector.save(tmp_path / "m")
    plots = malsift.plots(result)
    assert set(plots) == {"error-by-size", "roc", "precision-recall", "drift", "convergence", "confusion", "importance"}
    assert all(image(figure, "png").startswith(b"\x89PNG") for figure in plots.values())
    scan = "scan", tmp_path / "m", hostile, "--explain"
    for command in (scan, (*scan, "--csv"), (*scan, "--json"), ("inspect", tmp_path / "m")):
        run = cli(*command)
        assert "2Jclear" in run.out
        assert "\x1b" not in run.out + run.err
    cells = [cell for row in csv.reader(io.StringIO(cli(*scan, "--csv").out)) for cell in row]
    assert "'=cmd|0" in cells
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)


def test_the_page_may_not_replace_the_model(cli, table, tmp_path):
    run = cli("train", table, "-o", tmp_path / "m", "--report", tmp_path / "m")
    assert (run.status, "overwritten" in run.err, (tmp_path / "m").exists()) == (2, True, False)
