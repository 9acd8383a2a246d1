"""The lists of a result and its dense arrays, which are made on demand, tell the same story."""

import copy
import pickle

import numpy as np
import pytest

import grantfree as gf
from workloads import complex_normal as normal

LAYOUTS = [(1, [1]), (3, [1]), (1, [0.7, 0.3]), (2, [0.7, 0.3])]
layouts = pytest.mark.parametrize("layout", LAYOUTS, ids=["flat", "choices", "paths", "both"])


def set_up(layout, slots=4, **options):
    """A receiver, and slots in which some devices are sure, some in doubt and some ruled out."""
    groups = [
        gf.Group(20, 0.1, np.geomspace(1, 1e4, 20), np.diag(d)) for d in np.eye(2)[:, [0, 1] * 4]
    ]
    model = gf.Model(groups, 8, 24, choices=layout[0], paths=layout[1])
    pilots = normal(np.random.default_rng(0), *model.pilot_shape) / np.sqrt(24)
    return gf.Receiver(model, pilots, **options), gf.draw(model, pilots, 1, slots=slots).received


def assert_consistent(found):
    active, reported = found.active, found.reported
    assert np.array_equal(found.devices, active.nonzero()[-1])
    assert np.array_equal(found.active_channels, found.channels[active])
    assert not found.channels[~active].any()
    assert np.array_equal(reported, active | (found.probability >= 1e-12))
    assert np.array_equal(found.reported_channels[active[reported]], found.active_channels)
    expected = (found.reported_channels.T * found.probability[reported]).T
    np.testing.assert_allclose(found.posterior_mean[reported], expected, rtol=1e-6, atol=1e-30)
    assert not found.posterior_mean[~reported].any()


def assert_equal(found, expected):
    for name in (*expected.FIELDS, "devices", "active_channels", "reported", "reported_channels"):
        if name == "posterior_mean":
            np.testing.assert_allclose(found.posterior_mean, expected.posterior_mean, 1e-6, 1e-30)
        else:
            assert np.array_equal(getattr(found, name), getattr(expected, name)), name


@layouts
@pytest.mark.parametrize(
    "options",
    [{}, {"precision": "double"}, {"per_group": True}, {"false_alarm": 0.3}, {"threshold": 50}],
    ids=str,
)
def test_lists_and_dense_arrays_agree(layout, options):
    receiver, received = set_up(layout, **options)
    batch, columns = receiver(received), layout[0] * len(layout[1])
    assert 0 < batch.active.sum() < batch.reported.sum() < batch.active.size
    assert batch.channels.shape == ((4, 40, columns, 8) if columns > 1 else (4, 40, 8))
    assert ("choice" in batch.arrays()) == (layout[0] > 1)
    assert_consistent(batch)
    for slot, block in enumerate(received):
        found = receiver(block)
        assert_consistent(found)
        for name, array in found.arrays().items():
            assert np.array_equal(getattr(batch, name)[slot], array), name


@layouts
@pytest.mark.parametrize("read", [(), ("channels",), ("posterior_mean",), gf.Detection.FIELDS])
@pytest.mark.parametrize("batch", [False, True])
def test_a_reused_result_keeps_nothing_of_the_last_slot(layout, read, batch):
    receiver, received = set_up(layout)
    first, second = (received[:2], received[2:]) if batch else received[:2]
    out = receiver(first)
    arrays = {name: getattr(out, name) for name in read}
    assert receiver(second, out=out) is out
    assert_equal(out, receiver(second))
    for name in {"channels", "posterior_mean"}.intersection(read):
        assert getattr(out, name) is arrays[name]


@layouts
def test_a_result_outlives_later_slots_and_its_receiver(layout):
    receiver, received = set_up(layout)
    expected, found = receiver(received[0]), receiver(received[0])
    expected.arrays()
    receiver(received[1])
    del receiver
    for same in (pickle.loads(pickle.dumps(found)), copy.deepcopy(found), found):
        assert_equal(same, expected)


@layouts
def test_an_empty_slot_and_an_empty_batch_have_empty_lists(layout):
    receiver, received = set_up(layout)
    receiver.update(activity=0)
    for found in (receiver(0 * received[0]), receiver(received[:0])):
        assert found.devices.shape == (0,)
        assert found.active_channels.shape == (0, *receiver.model.channel_axes.values())
        assert_consistent(found)


@pytest.mark.parametrize("other", LAYOUTS)
@layouts
def test_a_result_of_another_model_is_refused_or_wholly_overwritten(layout, other):
    (receiver, received), (earlier, blocks) = set_up(layout), set_up(other)
    out, expected = earlier(blocks[0]), receiver(received[1])
    try:
        receiver(received[1], out=out)
    except ValueError as error:
        assert layout != other
        assert "out has other shapes" in str(error)
    else:
        assert_equal(out, expected)


@pytest.mark.parametrize("read", [False, True])
def test_a_refused_batch_leaves_the_reused_result_readable(read):
    receiver, received = set_up(LAYOUTS[-1])
    out, broken = receiver(received), received[::-1].copy()
    if read:
        out.arrays()
    broken[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        receiver(broken, out=out)
    assert_equal(receiver(received, out=out), receiver(received))
