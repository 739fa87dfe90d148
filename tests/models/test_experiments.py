import pytest

from perfcore.models import experiments
from perfcore.models.recipe import Recipe
from tests.models.made_pairs import QUICK, no_signal, two_kinds


def test_the_ablation_shows_kernels_that_mislead():
    pairs = two_kinds(4, kernels=6)
    pairs.ratios.loc[pairs.bursts["case"] == 4] *= 1.5
    errors = experiments.ablation(pairs, QUICK).query("method == 'eccr'").set_index("training")["mean_error"]
    assert errors["kernels only"] == pytest.approx(0.5, abs=0.05)
    assert errors["apps only"] < 0.05 and errors["apps and kernels"] < 0.08


def test_there_is_no_ablation_without_kernels():
    assert experiments.ablation(two_kinds(4), QUICK).empty


def test_the_learning_curve_runs_from_kernels_alone_to_all_other_apps():
    pairs = two_kinds(4, kernels=3)
    pairs.ratios.loc[pairs.bursts["case"] == 4] *= 1.5
    curve = experiments.learning_curve(pairs, QUICK).query("method == 'eccr'")
    assert curve["apps"].tolist() == [0, 2, 3]
    assert curve["mean_error"].iloc[-1] < curve["mean_error"].iloc[0] / 3


def test_a_search_chooses_without_seeing_the_apps_that_score_it(monkeypatch):
    """Each outer fold's choice may rest only on fits that neither trained on its apps nor scored them."""
    pairs, calls = no_signal(10), []
    real = experiments.cross_predict

    def watched(pairs, examples, splits, *rest):
        calls.append(splits)
        return real(pairs, examples, splits, *rest)

    monkeypatch.setattr(experiments, "cross_predict", watched)
    found = experiments.search(pairs, Recipe(2, 2), trials=2)
    outer, inner = calls[0:-1:2], calls[1:-1:2]
    assert len(outer) == 2 * 5
    for ((_, tested),), splits in zip(outer, inner, strict=True):
        assert not any((tested & (training | scored)).any() for training, scored in splits)
    assert found["best"]["clusters"] == found["trials"].at[0, "clusters"]
    assert 0.03 < found["nested_error"] < 0.2
