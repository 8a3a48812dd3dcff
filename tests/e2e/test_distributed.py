"""PyTorch's distributed tests: the snapshot is taken before their own timeout kills the ranks."""

import pytest
from harness import functions

SUITE = """
    import os, threading
    import torch, torch.distributed as dist
    from torch.testing._internal.common_distributed import MultiProcessTestCase

    fork = torch.multiprocessing.get_context("fork")
    connected = fork.Barrier(4)

    def wedge(): threading.Event().wait()

    class TestRanks(MultiProcessTestCase):
        world_size = 3

        def setUp(self):
            super().setUp()
            self._start_processes(fork.Process)
            connected.wait()  # PyTorch's clock starts after this, however slow the machine is.

        def test_it(self):
            store = dist.FileStore(self.file_name, 3)
            dist.init_process_group("gloo", store=store, rank=self.rank, world_size=3)
            connected.wait()
            if self.rank == 1: wedge()
            dist.all_reduce(torch.ones(1))
"""


@pytest.fixture
def ranks(torch_project):
    # PyTorch's test classes derive from its class, and Debian does not package it.
    torch_project.write("expecttest.py", "from unittest import TestCase\nACCEPT = False")
    torch_project.write("test_a.py", SUITE)
    return torch_project


def check_rank_is_named(result):
    assert result.incident["cause"] == "collective"
    assert "wedge" in functions(result.blamed_thread())
    assert "The ranks differ: rank 1 in wedge; rank 0, rank 2 in all_reduce." in result.output


def test_the_stall_timeout_comes_first(ranks):
    result = ranks.run("--stall-timeout", "4s")
    assert result.outcomes == {"test_a.py::TestRanks::test_it": "hung"}
    check_rank_is_named(result)


def test_pytorchs_own_timeout_comes_first(ranks):
    # Older versions do not read DISTRIBUTED_TESTS_DEFAULT_TIMEOUT.
    ranks.write(
        "conftest.py",
        """
        from torch.testing._internal import common_distributed
        common_distributed.TIMEOUT_OVERRIDE["test_it"] = 12
        """,
    )
    result = ranks.run()
    assert result.outcomes == {"test_a.py::TestRanks::test_it": "failed"}
    assert "PyTorch's own timeout" in result.incident["reason"]
    check_rank_is_named(result)
