"""The RBF SVMs: the paper's, on 80 features that NCA picks from a frozen ResNet-50 and HOG, and one on the pixels."""

from itertools import combinations

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from malsift.fusion.backbones import Backbone
from malsift.fusion.hog import Hog

FEATURES = 80
_SHARPNESS = 4  # a row on a pair's margin gets 98% of that pair's vote


class Descriptors(nn.Module):
    """1,000 ImageNet logits and 720 HOG values. Nothing in it is learnt from the data."""

    def __init__(self, weights: str, side: int) -> None:
        super().__init__()
        self.resnet, self.hog = Backbone("resnet50", weights, side, None), Hog()

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([self.resnet.logits(images), self.hog(images)], 1)


class SvmHead(nn.Module):
    """Fitted by scikit-learn. A class's probability is the product of its chances against each other class."""

    columns: Tensor
    mean: Tensor
    scale: Tensor
    vectors: Tensor
    weights: Tensor
    offsets: Tensor
    sides: Tensor
    absent: Tensor

    def __init__(
        self,
        descriptors: np.ndarray,
        y: np.ndarray,
        columns: np.ndarray,
        n_classes: int,
        penalty: float = 1,
        scale_alike: bool = False,
    ) -> None:
        super().__init__()
        X = descriptors[:, columns]
        spread = np.sqrt(X.var(axis=0).mean() if scale_alike else X.var(axis=0))
        mean, scale = X.mean(axis=0), 1 / np.where(spread > 0, spread, 1)
        self.gamma = 1 / len(columns)
        svm = SVC(C=penalty, gamma=self.gamma).fit((X - mean) * scale, y)
        pairs, owner = (
            list(combinations(range(len(svm.classes_)), 2)),
            np.repeat(np.arange(len(svm.classes_)), svm.n_support_),
        )
        sign = _SHARPNESS * (-1 if len(pairs) == 1 else 1)  # with two classes, scikit-learn turns libsvm's signs round
        weights = [svm.dual_coef_[b - 1] * (owner == a) + svm.dual_coef_[a] * (owner == b) for a, b in pairs]
        self.register_buffer("columns", torch.tensor(columns.copy()))
        for name, values in {
            "mean": mean,
            "scale": scale,
            "vectors": svm.support_vectors_,
            "weights": sign * np.transpose(weights),
            "offsets": sign * svm.intercept_,
            "sides": np.eye(n_classes)[svm.classes_[np.transpose(pairs).ravel()]],
            "absent": -1e4 * ~np.isin(np.arange(n_classes), svm.classes_),
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, descriptors: Tensor) -> Tensor:
        X = (descriptors.index_select(1, self.columns) - self.mean) * self.scale
        distances = (X * X).sum(1, keepdim=True) - 2 * X @ self.vectors.T + (self.vectors * self.vectors).sum(1)
        margins = torch.exp(-self.gamma * distances) @ self.weights + self.offsets
        return ((torch.cat([margins, -margins], 1).sigmoid() + 1e-6).log() @ self.sides + self.absent).softmax(1)


class PixelSvm(nn.Module):
    """Not in the paper. A pixel's place is its meaning, and the other members all pool places.

    Roots keep large counts from drowning small ones. One scale serves all pixels, or the rarest would weigh most.
    """

    def __init__(self, images: np.ndarray, y: np.ndarray, n_classes: int) -> None:
        super().__init__()
        roots = np.sqrt(images.reshape(len(y), -1))
        self.head = SvmHead(roots, y, np.arange(roots.shape[1]), n_classes, penalty=10, scale_alike=True)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(images.flatten(1).sqrt())
