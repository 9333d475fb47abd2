import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skshortcut.interventions._internal import make_blocks, swap_area, swap_in_place, swap_mark


def box(shape, *slices):
    mask = np.zeros(shape, dtype=bool)
    mask[slices] = True
    return mask


@pytest.mark.parametrize("sides", [(20, 30), (6, 20, 30)])
@pytest.mark.parametrize("swap", [swap_in_place, swap_area])
def test_a_refill_changes_only_the_region_and_takes_only_from_the_donors(swap, sides, rng):
    for _ in range(10):
        mask, donor_mask = rng.random((2, *sides)) < rng.uniform(
            0.05, 0.9, (2,) + (1,) * len(sides)
        )
        donor = np.where(donor_mask, 1.0, 2.0)[None]
        assert_array_equal(swap(np.zeros_like(donor), mask, donor, donor_mask)[0], mask)


def test_a_region_that_both_have_in_one_place_is_copied_exactly_at_any_size(rng):
    image, donor = rng.random((2, 3, 400, 400))
    mask = box((16, 16), slice(4), slice(8))
    expected = np.where(box((400, 400), slice(100), slice(200)), donor, image)
    assert_array_equal(swap_in_place(image, mask, donor, mask), expected)


def test_an_area_that_moves_arrives_whole(rng):
    image, donor = rng.random((2, 1, 20, 20))
    mask, donor_mask = (
        box((20, 20), slice(2, 8), slice(2, 8)),
        box((20, 20), slice(11, 17), slice(9, 15)),
    )
    assert_array_equal(swap_area(image, mask, donor, donor_mask)[0, mask], donor[0, donor_mask])


def test_a_mark_is_covered_or_pasted_and_never_multiplied():
    here, there, nowhere = (
        box((16, 16), slice(2, 5), slice(2, 5)),
        box((16, 16), slice(9, 11), slice(9, 11)),
        np.zeros((16, 16), dtype=bool),
    )
    for mask in (here, nowhere):
        for donor_mask in (there, nowhere):
            swapped = swap_mark(1.0 * mask[None], mask, 1.0 * donor_mask[None], donor_mask)
            assert_array_equal(swapped[0], donor_mask)


def test_blocks_have_two_pairs_of_two_classes_and_share_no_image(rng):
    for n_classes in (2, 3, 30):
        classes = rng.integers(n_classes, size=200)
        blocks = make_blocks(np.arange(200), classes)
        first, second, third, fourth = classes[blocks].T
        assert (first == second).all() and (third == fourth).all() and (first != third).all()
        assert len(set(blocks.ravel())) == blocks.size >= 160
    assert make_blocks(np.arange(9), np.zeros(9, dtype=int)).shape == (0, 4)
