"""What an app's runs on some targets say about the others."""

import numpy as np

from perfcore.models import weighted
from perfcore.models.blend import RatioModel
from perfcore.models.calibration import Calibration
from perfcore.models.examples import Examples
from perfcore.models.kriging import Kriging
from perfcore.models.space import similarity
from perfcore.models.trees import MiddleTrees

_SLOPE_PENALTY = 0.05


class Transfer:
    """Learns the model's held-out errors on the targets from a run on other platforms."""

    def __init__(self, model: RatioModel, seen: list[int]) -> None:
        self._model, self._seen = model, seen
        training = model.training
        errors = training.ratios - model.held_out
        self._error_scale = np.sqrt(weighted.mean(errors[:, seen] ** 2, training.trust) * len(seen)) + 1e-9
        centred = training.ratios - weighted.mean(training.ratios, training.trust)
        self._ratio_scale = np.sqrt(weighted.mean(centred[:, seen] ** 2, training.trust) * len(seen)) + 1e-9
        self._inputs = self.inputs(training, model.held_out)
        self.fit = Kriging(self.own_covariance(training, self._inputs), errors)
        held_out = model.held_out + self.fit.held_out(training.units)
        # Trees count here as much as validation let them count in the model.
        self._tree_weight = model.weights.get("trees", 0.0)
        if self._tree_weight:
            held_out += self._tree_weight * (self._fit_trees(np.nan_to_num(centred)) - held_out)
        self.calibration = Calibration(training, held_out, self.fit)

    def corrected(self, examples: Examples, predicted: np.ndarray) -> np.ndarray:
        """The rows' ratios on every target."""
        ratios = predicted + self.covariance(self.inputs(examples, predicted)) @ self.fit.coefficients
        if self._tree_weight:
            features, trend = self._tree_inputs(examples, predicted)
            ratios += self._tree_weight * (self._with_trend(self._trees.predict(features), trend) - ratios)
        return ratios

    def inputs(self, examples: Examples, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the model was off on the other platforms; and where the row lies, given those runs."""
        ratios = self._seen_ratios(examples, predicted)
        surprise = ratios - np.nan_to_num(predicted[:, self._seen])
        place = np.hstack([self._model.place(examples), ratios / self._ratio_scale])
        # A freak result on one platform says little about the next.
        return 2 * np.tanh(surprise / self._error_scale / 2), place

    def covariance(
        self, inputs: tuple[np.ndarray, np.ndarray], others: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        others = others or self._inputs
        alike = similarity(inputs[1], others[1])
        return (inputs[0] @ others[0].T) * (0.2 + alike) + 0.3 * alike

    def own_covariance(self, examples: Examples, inputs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        same_unit = examples.unit[:, None] == examples.unit
        return self.covariance(inputs, inputs) + 0.1 * same_unit + np.diag(0.3 / examples.trust)

    def _seen_ratios(self, examples: Examples, predicted: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.where(np.isnan(examples.ratios), predicted, examples.ratios)[:, self._seen])

    def _fit_trees(self, centred: np.ndarray) -> np.ndarray:
        """On what a straight line through the other platforms' ratios leaves. Returns held-out answers."""
        training, seen = self._model.training, centred[:, self._seen]
        gram = (seen.T * training.trust) @ seen
        gram += np.diag(_SLOPE_PENALTY * gram.diagonal() + 1e-9)
        self._slopes = np.linalg.solve(gram, (seen.T * training.trust) @ centred)
        features, trend = self._tree_inputs(training, self._model.held_out)
        left = (training.ratios - trend)[:, self._model.measured]
        self._trees = MiddleTrees().fit(features, left, training.trust, training.units)
        return self._with_trend(self._trees.held_out_, trend)

    def _tree_inputs(self, examples: Examples, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ratios are repeated, so that trees split on them often however many features there are."""
        ratios = self._seen_ratios(examples, predicted)
        copies = max(1, len(examples.feature_names) // (4 * len(self._seen)))
        return np.hstack([examples.features, np.tile(ratios, copies)]), ratios @ self._slopes

    def _with_trend(self, left: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return self._model.on_all_targets(left) + trend
