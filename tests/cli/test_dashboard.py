import socket
import sys

import psutil
import pytest

from perfcore.cli.dashboard import streamlit_options
from perfcore.resources import APP_ROOT
from tests.browser.driving import free_port, server
from tests.making import run_mistake


def listening(process):
    sockets = psutil.Process(process.pid).net_connections()
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def test_serve_keeps_to_loopback_whatever_the_environment_says(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "perfcore", "serve", "--no-browser", "--port", str(port)]
    with server(command, port, tmp_path, {"STREAMLIT_SERVER_ADDRESS": "127.0.0.2"}) as process:
        assert listening(process) == {"127.0.0.1"}


def test_plain_streamlit_keeps_to_loopback_from_any_folder(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "streamlit", "run", str(APP_ROOT / "app.py"), f"--server.port={port}"]
    with server([*command, "--server.headless=true"], port, tmp_path) as process:
        assert listening(process) == {"127.0.0.1"}


def test_a_classroom_bounds_uploads_and_hides_tracebacks():
    options = streamlit_options("127.0.0.1", 8501, classroom=True)
    assert options["server.maxUploadSize"] == 10 and options["client.showErrorDetails"] == "none"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--address", "127.0.0.1"], "needs --classroom"),
        (["--classroom", "--study", "mine"], "only the demos"),
        (["--port", "70000"], "from 1 to 65535"),
    ],
)
def test_mistakes_are_one_sentence(capsys, words, cause):
    assert cause in run_mistake(capsys, "serve", *words)


def test_a_port_in_use_is_one_sentence(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in run_mistake(capsys, "serve", "--port", taken.getsockname()[1])
