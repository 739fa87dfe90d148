"""Running on a Dask cluster what would otherwise run here. The work itself only knows joblib."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from joblib import ParallelBackendBase, parallel_config

from perfcore.errors import PerfcoreError

_PATIENCE_SECONDS = 10


class _Workers(ParallelBackendBase):
    """joblib's own Dask backend scatters data to workers, where it dies with them.

    Here a task carries its data, so the scheduler can run it again anywhere.
    """

    supports_retrieve_callback = True
    default_n_jobs = -1

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # Told of one job, joblib would do the work here.
        return max(sum(self._client.nthreads().values()), 2)

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None] | None = None) -> Any:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        return out.result()


@contextmanager
def on_scheduler(address: str) -> Iterator[None]:
    """Inside this block, imports of many files, evaluation and the search run on the scheduler's workers."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise PerfcoreError(
            'A scheduler needs Dask: install it with `pip install "dask[distributed]"`.'
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PerfcoreError(f"No Dask scheduler answers at {address}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise PerfcoreError(f"The Dask scheduler at {address} has no workers.") from None
        try:
            with parallel_config(backend=_Workers(client)):
                yield
        except KilledWorker as error:
            raise PerfcoreError(
                "One task ended every worker that tried it; give the workers more memory."
            ) from error
