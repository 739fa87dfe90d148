"""The finest ECCR: every row is a cluster of its own, so classifying and regressing become one tree."""

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from perfcore.models.eccr import ECCRegressor


class _Tree:
    def __init__(
        self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> None:
        tree = ExtraTreeRegressor(max_features=0.7, random_state=random)
        self._tree = tree.fit(points.astype(np.float32), targets, weights, check_input=False).tree_

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self._tree.predict(points.astype(np.float32)).reshape(len(points), -1)


class MiddleTrees(ECCRegressor):
    """Follows the most usual answer among like rows, where a mean would land between two of them."""

    _member_rows = 250

    def _member(
        self, points: np.ndarray, targets: np.ndarray, weights: np.ndarray, random: np.random.RandomState
    ) -> _Tree:
        return _Tree(points, targets, weights, random)
