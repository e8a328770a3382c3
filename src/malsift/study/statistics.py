"""Rank tests over a table of blocks (data sets or repeats) by methods, and the stability of subsets."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy import stats

ALPHA = 0.05


class PairedTest(msgspec.Struct):
    method: str
    statistic: float
    p: float
    holm_p: float


class RankTests(msgspec.Struct, kw_only=True):
    metric: str
    blocks: str  # what the rows of the table are
    n_blocks: int
    mean_ranks: dict[str, float]  # 1 is the best
    friedman: float
    friedman_p: float
    critical_difference: float  # Nemenyi's, at ALPHA
    control: str
    wilcoxon: list[PairedTest]  # each other method against the control


def friedman(ranks: np.ndarray) -> tuple[float, float]:
    """With the correction for ties. SciPy's own refuses two methods."""
    n, k = ranks.shape
    spread = ((ranks - (k + 1) / 2) ** 2).sum()
    statistic = (k - 1) * ((ranks.sum(axis=0) - n * (k + 1) / 2) ** 2).sum() / spread if spread else 0.0
    return float(statistic), float(stats.chi2.sf(statistic, k - 1))


def critical_difference(n_methods: int, n_blocks: int) -> float:
    q = stats.studentized_range.ppf(1 - ALPHA, n_methods, math.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_blocks)))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def rank_tests(
    values: np.ndarray, methods: Sequence[str], metric: str, lower_is_better: bool, blocks: str
) -> RankTests:
    """The first method is the control."""
    values = values.round(12)  # means that differ by rounding alone are ties
    ranks = stats.rankdata(values if lower_is_better else -values, axis=1)
    differences = (values[:, :1] - values[:, 1:]).round(12).T
    statistics, p = np.array([stats.wilcoxon(own) if own.any() else (0.0, 1.0) for own in differences]).T
    chi_square, chi_square_p = friedman(ranks)
    return RankTests(
        metric=metric,
        blocks=blocks,
        n_blocks=len(values),
        mean_ranks=dict(zip(methods, ranks.mean(axis=0).tolist(), strict=True)),
        friedman=chi_square,
        friedman_p=chi_square_p,
        critical_difference=critical_difference(len(methods), len(values)),
        control=methods[0],
        wilcoxon=list(map(PairedTest, methods[1:], statistics.tolist(), p.tolist(), holm(p).tolist())),
    )


def stability(subsets: Sequence[Sequence[object]], n_features: int) -> float | None:
    """Nogueira's index: 1 for equal subsets, 0 on average for random ones. None where it is undefined."""
    counts: dict[object, int] = {}
    for subset in subsets:
        for feature in set(subset):
            counts[feature] = counts.get(feature, 0) + 1
    runs, shares = len(subsets), np.array(list(counts.values())) / len(subsets)
    n_features = max(n_features, len(counts))
    kept = shares.sum() / n_features
    if runs < 2 or kept >= 1:
        return None
    return float(1 - runs / (runs - 1) * (shares * (1 - shares)).sum() / n_features / (kept * (1 - kept)))
