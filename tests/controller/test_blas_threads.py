"""A command holds BLAS to one thread, and gives the caller's setting back."""

import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from controller.commands.keywords import command


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_command_runs_on_one_thread():
    def results():
        yield threads()

    with threadpool_limits(2, "blas"):
        assert command()(threads)() == {1}
        assert list(command()(results)()) == [{1}]
        assert threads() == {2}
