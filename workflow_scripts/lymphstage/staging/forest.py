"""A fitted forest as plain arrays, which run no code when opened and outlive any release of scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lymphstage.project.settings import StagerSettings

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
    def fit(cls, features: np.ndarray, classes: list[int], settings: StagerSettings) -> Self:
        # Not at the top: applying a forest does not need it.
        from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

        forest = (RandomForestClassifier if settings.forest == "random_forest" else ExtraTreesClassifier)(
            settings.trees,
            max_features=min(settings.features_per_split, features.shape[1]) if settings.features_per_split else "sqrt",
            min_samples_split=settings.min_samples_split,
            class_weight="balanced",
            random_state=settings.seed,
        )
        return cls.of(forest.fit(features, classes))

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

    def predict(self, features: np.ndarray) -> int:
        # scikit-learn compares in single precision.
        features = features.astype(np.float32)
        nodes = self.roots.copy()
        while len(walking := np.flatnonzero(self.left[nodes] != LEAF)):
            at = nodes[walking]
            children = np.where(features[self.feature[at]] <= self.threshold[at], self.left[at], self.right[at])
            nodes[walking] = self.roots[walking] + children
            if (nodes[walking] <= at).any():
                raise ValueError("the forest is damaged: a branch leads back")
        return int(self.classes[self.shares[nodes].mean(axis=0).argmax()])
