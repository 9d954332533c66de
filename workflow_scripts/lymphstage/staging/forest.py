"""A fitted forest as plain arrays, which run no code when opened and outlive any release of scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

LEAF = -1


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, end to end. A node's children are counted from its tree's root."""

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    shares: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """Take the trees of a scikit-learn classifier whose classes are integers."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        left, right, feature, threshold, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        return cls(roots, left, right, feature, threshold, value[:, 0].copy(), fitted.classes_)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.classes[[self._shares(row).argmax() for row in np.asarray(features, np.float32)]]

    def _shares(self, features: np.ndarray) -> np.ndarray:
        nodes = self.roots.copy()
        while len(walking := np.flatnonzero(self.left[nodes] != LEAF)):
            at = nodes[walking]
            children = np.where(features[self.feature[at]] <= self.threshold[at], self.left[at], self.right[at])
            nodes[walking] = self.roots[walking] + children
            if (nodes[walking] <= at).any():
                raise ValueError("the forest is damaged: a branch leads back")
        return self.shares[nodes].mean(axis=0)
