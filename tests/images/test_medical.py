import numpy as np
import pytest
from files import write_dicom
from numpy.testing import assert_allclose, assert_array_equal

from skshortcut.images import read_image

RAMP = np.arange(12 * 20, dtype="u1").reshape(12, 20)


@pytest.mark.parametrize("is_implicit", [True, False])
def test_dicom_without_its_header_or_suffix(is_implicit, tmp_path):
    dataset = pytest.importorskip("pydicom").dcmread(write_dicom(tmp_path / "a.dcm", RAMP))
    del dataset.file_meta
    dataset.preamble = None
    dataset.save_as(tmp_path / "IM0001", implicit_vr=is_implicit, little_endian=True)
    assert_allclose(read_image(tmp_path / "IM0001")[0], RAMP / 255, atol=1e-6)


@pytest.mark.parametrize(
    "tags",
    [
        {"RescaleSlope": None, "RescaleIntercept": None, "WindowCenter": None, "WindowWidth": None},
        {"RescaleSlope": 2},
        {"RescaleIntercept": -100},
        {"RescaleSlope": [2, 2], "RescaleIntercept": [5, 5]},
        {"WindowCenter": [0, 9], "WindowWidth": [0, 9]},
        {"VOILUTSequence": [], "ModalityLUTSequence": [], "NumberOfFrames": None},
    ],
)
def test_dicom_with_odd_optional_tags(tags, tmp_path):
    assert_allclose(
        read_image(write_dicom(tmp_path / "a.dcm", RAMP, **tags))[0], RAMP / 255, atol=1e-6
    )


@pytest.mark.parametrize("polarity", ["MONOCHROME1", "MONOCHROME2"])
def test_dicom_is_inverted_once(polarity, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", 255 - RAMP, polarity, PresentationLUTShape="INVERSE")
    assert_allclose(read_image(path)[0], RAMP / 255, atol=1e-6)


def test_a_nifti_slice(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    coronal = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    nibabel.save(nibabel.Nifti1Image(RAMP, coronal), path := tmp_path / "a.nii")
    assert_array_equal(read_image(path, orient=False)[0], RAMP)
    assert_array_equal(read_image(path)[0], RAMP.T[::-1])
