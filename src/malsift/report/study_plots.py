"""A study's plots."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from malsift.report.plotting import new_figure, plain
from malsift.study.statistics import RankTests
from malsift.study.summary import Study


def _panels(study: Study, figure: Figure) -> Iterator[tuple[str, Axes]]:
    for number, dataset in enumerate(study.datasets, 1):
        axes = figure.add_subplot(len(study.datasets), 1, number)
        axes.set_title(plain(dataset))
        axes.spines[["top", "right"]].set_visible(False)
        yield dataset, axes


def convergence(study: Study) -> Figure:
    """The mean over repeats of the best cost so far."""
    figure = new_figure(8, max(3.6, 0.22 * len(study.methods)) * len(study.datasets))
    for dataset, axes in _panels(study, figure):
        for number, method in enumerate(study.methods):
            outcomes = study.outcomes(dataset, method)
            # `auto` is left out: its cost is another loss, on other rows.
            if all(outcome.history for outcome in outcomes) and method.partition(":")[0] != "auto":
                histories = [np.array(outcome.history) for outcome in outcomes]
                spent = np.arange(max(own[0, 0] for own in histories), max(o.evaluations for o in outcomes) + 1)
                costs = [own[np.searchsorted(own[:, 0], spent, side="right") - 1, 1] for own in histories]
                style: dict = {
                    "color": f"C{number % 10}",
                    "linestyle": "-" if number < 10 else "--",
                    "marker": "o" * (len(spent) == 1),
                }
                axes.plot(spent, np.mean(costs, axis=0), label=plain(method), **style)
        axes.set(xlabel="evaluations", ylabel="the search's own cost (not performance)")
        if axes.lines:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return figure


def boxes(study: Study) -> Figure:
    figure = new_figure(7, (1.2 + 0.3 * len(study.methods)) * len(study.datasets))
    for dataset, axes in _panels(study, figure):
        values = [study.values(dataset, method) for method in study.methods]
        axes.boxplot(values, orientation="horizontal", tick_labels=list(map(plain, study.methods)))
        axes.invert_yaxis()
        axes.set_xlabel(f"{study.metric} on outer test rows")
    return figure


def critical_difference(tests: RankTests) -> Figure:
    """A bar joins methods whose mean ranks Nemenyi's test cannot tell apart."""
    methods = sorted(tests.mean_ranks, key=tests.mean_ranks.__getitem__)
    ranks, count = np.array([tests.mean_ranks[method] for method in methods]), len(methods)
    reaches = np.searchsorted(ranks, ranks + tests.critical_difference) - 1
    cliques = [
        (first, last) for first, last in enumerate(reaches) if last > first and (not first or last > reaches[first - 1])
    ]
    depth = 1 + 0.5 * len(cliques)
    figure = new_figure(8, 1.2 + 0.28 * (depth + math.ceil(count / 2)))
    axes = figure.add_subplot()
    for place, (method, rank) in enumerate(zip(methods, ranks, strict=True)):
        on_left = place < count / 2
        level, edge = depth + min(place, count - 1 - place), 0.8 if on_left else count + 0.2
        axes.plot([rank, rank, edge], [0, level, level], color="0.4", linewidth=1, clip_on=False)
        axes.text(edge, level, f" {plain(method)} ({rank:.2f}) ", ha="right" if on_left else "left", va="center")
    for number, (first, last) in enumerate(cliques, 1):
        axes.plot(
            ranks[[first, last]], [0.5 * number] * 2, color="C0", linewidth=4, solid_capstyle="round", clip_on=False
        )
    axes.set(xlim=(1, count), ylim=(depth + count / 2, 0), yticks=[], xticks=range(1, count + 1))
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.set_title(f"Mean rank on {tests.metric}; critical difference {tests.critical_difference:.2f}")
    return figure


def study_plots(study: Study) -> dict[str, Figure]:
    ranks = {"critical-difference": critical_difference(study.tests)} if study.tests else {}
    return {"convergence": convergence(study), "boxes": boxes(study)} | ranks
