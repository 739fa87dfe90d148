import pytest

from perfcore.errors import PerfcoreError
from perfcore.measure.launcher import split_launcher


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    for name in ("bin/mpirun", "bin/srun", "bin/node", "bin/solver", "local"):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("solver -n 4", "solver -n 4"),
        ("mpirun -n 4 solver node", "solver node"),
        ("mpirun --map-by node --mca btl node -np 2 ./local -x", "./local -x"),
        ("srun --ntasks=4 -J solver local in", "./local in"),
    ],
)
def test_the_program_is_found_behind_the_launchers_options(command, program):
    launcher, found = split_launcher(command.split())
    assert found == program.split()
    assert launcher == command.split()[: -len(found)]


@pytest.mark.parametrize("command", ["", "absent", "mpirun -n 2 absent", "mpiexec solver"])
def test_a_command_without_a_program_is_refused(command):
    with pytest.raises(PerfcoreError):
        split_launcher(command.split())
