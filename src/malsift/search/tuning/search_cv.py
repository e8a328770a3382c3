"""The adaptive genetic algorithm with scikit-learn's conventions for a parameter search."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import RandomizedSearchCV

from malsift.runtime.errors import MalsiftError
from malsift.runtime.seeds import as_seed
from malsift.search.tuning.adaptive_ga import tune_settings


class AdaptiveGASearchCV(RandomizedSearchCV):
    """Tunes `estimator` by cross-validation, with the attributes and methods of `GridSearchCV`.

    `space` maps each parameter to a list of choices, (low, high), (low, high, "log") or a SciPy distribution; None
    takes the built-in space. The estimator's own settings are in the first generation. `max_evaluations` replaces
    `generations`; `max_seconds` and Ctrl-C end the search after the current one, and set `stopped_early_`.
    """

    def __init__(
        self,
        estimator: Any,
        space: Mapping[str, Any] | None = None,
        random_state: Any = 0,
        *,
        population: int = 20,
        generations: int = 15,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        scoring: Any = None,
        cv: Any = 3,
        n_jobs: int | None = None,
        refit: Any = True,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.random_state = random_state
        self.population = population
        self.generations = generations
        self.max_evaluations = max_evaluations
        self.max_seconds = max_seconds
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.refit = refit
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]], **_: Any) -> None:
        """scikit-learn's documented hook for a search that chooses candidates from earlier results."""
        if self.population < 2:
            raise MalsiftError(f"population must be at least 2; got {self.population}")

        def score(candidates: list[dict[str, Any]]) -> np.ndarray:
            results = evaluate_candidates(candidates)
            scores = results.get("mean_test_score", results.get(f"mean_test_{self.refit}"))
            if scores is None:
                raise MalsiftError("with several scores, set refit to the name of the one to maximise")
            return scores[-len(candidates) :]

        seed = as_seed(self.random_state)
        limits: dict[str, Any] = {"max_evaluations": self.max_evaluations, "max_seconds": self.max_seconds}
        search = tune_settings(self.estimator, self.space, score, seed, self.population, self.generations, **limits)[1]
        self.stopped_early_ = search.interrupted or search.timed_out
        if search.interrupted:
            warnings.warn("the tuning was interrupted; keeping the best settings so far", stacklevel=2)
