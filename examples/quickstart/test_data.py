"""Loading data. One test hangs, on purpose."""

import threading

import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset


class CachedSquares(Dataset):
    """Computes each sample once. Threads may share it."""

    def __init__(self):
        self.cache = {}
        self.lock = threading.Lock()

    def __len__(self):
        return 8

    def __getitem__(self, index):
        with self.lock:
            return self.cache.setdefault(index, torch.tensor(index**2))


def test_batches_keep_their_order():
    loader = DataLoader(TensorDataset(torch.arange(6)), batch_size=4)
    assert [batch.tolist() for (batch,) in loader] == [[0, 1, 2, 3], [4, 5]]


def test_loading_while_the_cache_is_cleared():
    dataset = CachedSquares()
    # The bug: the worker is forked while the lock is held, and nothing releases its copy.
    with dataset.lock:
        dataset.cache.clear()
        batches = iter(DataLoader(dataset, batch_size=4, num_workers=1))
    assert next(batches).tolist() == [0, 1, 4, 9]


def test_loading_in_a_worker():
    loader = DataLoader(CachedSquares(), batch_size=4, num_workers=1)
    assert torch.cat(list(loader)).tolist() == [index**2 for index in range(8)]
