"""Where the dashboard's files and the user's studies live."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent
# A wheel carries app.py, pages/ and data/ inside the package; a checkout has them beside it.
APP_ROOT = _PACKAGE / "dashboard" if (_PACKAGE / "dashboard").is_dir() else _PACKAGE.parent
DEMO_DATA = APP_ROOT / "data"


def user_folder() -> Path:
    """The folder of named studies and downloads."""
    return Path(os.environ.get("PERFCORE_HOME") or platformdirs.user_data_dir("perfcore"))
