"""The fusion's variants on the pixels of the DACN images: accuracy and macro F1 over five stratified folds.

python benchmarks/fusion.py
"""

import tarfile
from typing import ClassVar

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from malsift import FuzzyFusionClassifier
from malsift.scoring.learners import class_probabilities

from common import DATA, show

MEMBERS = {
    "extra trees": ExtraTreesClassifier(50, random_state=0),
    "3-NN": KNeighborsClassifier(3),
    "ridge": make_pipeline(StandardScaler(with_std=False), RidgeClassifier(10)),
}
VARIANTS = {
    "lookup table": {"inputs": "labels", "max_evaluations": 1},
    "labels, F1 (the paper)": {"inputs": "labels", "objective": "f1"},
    "probabilities, untuned": {"max_evaluations": 1},
    "probabilities, F1": {"objective": "f1"},
    "probabilities, both": {},
    "non-singleton, both": {"spread": 0.15},
}


class Remembered(ClassifierMixin, BaseEstimator):
    """So that the variants share their members' fits."""

    fits: ClassVar = {}

    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        key = self.name, hash(X.tobytes())
        self.model_ = self.fits[key] = self.fits[key] if key in self.fits else clone(MEMBERS[self.name]).fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return class_probabilities(self.model_, X, np.arange(len(self.classes_)), len(self.classes_))


with tarfile.open(DATA / "raw/dacn.tar.gz") as archive:
    images = {
        member.name: np.ravel(Image.open(archive.extractfile(member)))
        for member in archive
        if member.name.endswith(".png")
    }
X = np.array([images[name] for name in sorted(images)], np.float32) / 255
X, y = (
    X[:, X.std(axis=0) > 0],
    np.unique([name.split("/")[-1].split(".")[0] for name in sorted(images)], return_inverse=True)[1],
)
said = {name: np.zeros_like(y) for name in [*MEMBERS, "soft vote", *VARIANTS]}
for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
    for name, settings in VARIANTS.items():
        fusion = FuzzyFusionClassifier(list(map(Remembered, MEMBERS)), **settings).fit(X[train], y[train])
        said[name][test] = fusion.predict(X[test])
    shares = [member.predict_proba(X[test]) for member in fusion.estimators_]
    for name, own in zip([*MEMBERS, "soft vote"], [*shares, sum(shares)], strict=True):
        said[name][test] = own.argmax(axis=1)
for name, own in said.items():
    show(model=name, accuracy=accuracy_score(y, own), macro_f1=f1_score(y, own, average="macro"))
