import json

import pytest

from perfcore.errors import PerfcoreError
from perfcore.models.recipe import Recipe


def test_a_recipe_survives_json():
    recipe = Recipe(3, 5, "neighbours", "linear", ("Instructions per cycle",), 7)
    assert Recipe.from_json(json.loads(json.dumps(recipe.to_json()))) == recipe


@pytest.mark.parametrize(
    "body", [{"clusters": 0}, {"ensemble": "4"}, {"classifier": "oracle"}, {"features": "IPC"}, {"depth": 2}]
)
def test_a_bad_setting_is_named(body):
    with pytest.raises(PerfcoreError, match=next(iter(body))):
        Recipe.from_json(body)
