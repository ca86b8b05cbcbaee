import pytest

from kgmodels.training.batching import prefetched


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("count", [0, 1, 16, 37])
def test_prefetching_keeps_every_item_and_their_order(device, count):
    assert list(prefetched(iter(range(count)), device)) == list(range(count))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_prefetching_passes_a_readers_error_on(device):
    with pytest.raises(ZeroDivisionError):
        list(prefetched((1 / number for number in (1, 0)), device))
