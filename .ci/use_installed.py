"""Uses an installed perfcore as a newcomer would: demos, a real study, a trace, every page, the server."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from streamlit.testing.v1 import AppTest

from perfcore.resources import APP_ROOT

PERFCORE = Path(sys.executable).with_name("perfcore")


def perfcore(*words):
    return json.loads(subprocess.run([PERFCORE, *words, "--json"], check=True, stdout=subprocess.PIPE).stdout)


def is_served(port):
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"http://127.0.0.1:{port}/_stcore/health", timeout=5).status == 200
    except OSError:
        return False


data = Path(sys.argv[1])
assert APP_ROOT.is_relative_to(sys.prefix), APP_ROOT
assert len(perfcore("predict", "--study", "demo")) == 5
assert perfcore("evaluate", "--study", "measured-demo")
perfcore("import", data / "studies/nas-codelets.csv", "--study", "nas")
assert len(perfcore("predict", "--study", "nas", "--reference", "nehalem", "--app", "bt")) == 4
perfcore("import", data / "traces/epoch/epoch_4proc.prv.gz", "--study", "epoch")
assert perfcore("runs", "--study", "epoch")[0]["instructions"] == 88518412143

for page in sorted((APP_ROOT / "pages").glob("*.py")):
    app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=300).switch_page(f"pages/{page.name}").run()
    assert not app.exception, (page.name, app.exception)

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]
server = subprocess.Popen([PERFCORE, "serve", "--port", str(port), "--no-browser"])
try:
    assert any(is_served(port) or time.sleep(0.5) for _ in range(120))
finally:
    server.terminate()
    server.wait()
print("The installed copy works.")
