from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from perfcore.models.blend import RatioModel, _held_out_constants
from perfcore.models.examples import MOST_TRAINING_ROWS, constant_ratios, examples_of
from perfcore.models.mechanistic import Mechanistic
from tests.models.made_pairs import QUICK, no_signal, pairs_of, two_kinds


def training_of(pairs):
    return examples_of(pairs, QUICK).for_training()


def test_without_signal_it_falls_back_to_the_constant():
    assert RatioModel(training_of(no_signal(150)), QUICK).weights["constant"] > 0.6


def test_with_signal_it_leaves_the_constant():
    assert RatioModel(training_of(two_kinds()), QUICK).weights["constant"] < 0.1


def test_a_convolution_that_is_right_takes_over():
    pairs = no_signal()
    model = RatioModel(training_of(replace(pairs, convolved=pairs.ratios * 1.3)), QUICK)
    assert model.weights["convolution"] > 0.95
    assert np.exp(model.predict(model.training)) == pytest.approx(pairs.ratios.to_numpy(), rel=0.01)


def test_the_mechanistic_part_recovers_costs_per_event():
    counts = np.random.default_rng(0).uniform([1e9, 0], [5e9, 5e7], (60, 2))
    rows = pd.DataFrame(counts, columns=["instructions", "l3_misses"]).assign(app=list(map(str, range(60))))
    rows = rows.assign(region="all", seconds=counts @ [0.4e-9, 30e-9])
    ratios = pd.DataFrame({"other": counts @ [0.2e-9, 70e-9] / rows["seconds"]})
    held_out = Mechanistic(training_of(pairs_of(rows, ratios))).held_out()
    assert np.exp(held_out) == pytest.approx(ratios.to_numpy(), rel=0.02)


@pytest.mark.parametrize("apps", [1, 4, 5])
def test_held_out_constants_equal_refitting(apps):
    training = training_of(two_kinds(apps, kernels=3))
    refitted = [constant_ratios(training.take(training.unit != unit)) for unit in training.unit]
    assert _held_out_constants(training) == pytest.approx(np.array(refitted))


def test_thinning_a_large_study_keeps_a_rare_target():
    pairs = no_signal(3000)
    pairs.ratios.loc[5:, "slow"] = np.nan
    training = training_of(pairs)
    assert len(training) == MOST_TRAINING_ROWS
    assert (~np.isnan(training.ratios[:, 1])).sum() == 5
