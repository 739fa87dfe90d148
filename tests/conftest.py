import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

PUBLIC_DATA = Path(os.environ.get("PERFCORE_PUBLIC_DATA") or Path(__file__).parents[2] / "shared" / "data")


def require(present, what):
    """Skip where something from outside is absent. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def public_data():
    """Other people's measurements, read in place."""
    require(PUBLIC_DATA.is_dir(), "the public measurements; set PERFCORE_PUBLIC_DATA")
    return PUBLIC_DATA


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test touches the user's own studies."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PERFCORE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("PERFCORE_STUDY", raising=False)
        yield


@pytest.fixture
def study(tmp_path):
    """A new, empty study."""
    from perfcore import Study

    return Study(tmp_path / "study.duckdb")
