import warnings

import numpy as np
import pandas as pd
import pytest
from files import write_dicom
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import Bunch

from skshortcut.datasets import combine_sources, load_image_table
from skshortcut.exceptions import InputError
from skshortcut.images import ImageFiles, open_images, read_image

pydicom = pytest.importorskip("pydicom")

RAMP = np.arange(12 * 20, dtype="u1").reshape(12, 20)


@pytest.mark.parametrize("is_implicit", [True, False])
def test_dicom_without_its_header_or_suffix(is_implicit, tmp_path):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", RAMP))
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
    path = tmp_path / "a.nii"
    nibabel.save(nibabel.Nifti1Image(RAMP, coronal), path)
    assert_array_equal(read_image(path, orient=False)[0], RAMP)
    assert_array_equal(read_image(path)[0], RAMP.T[::-1])


def table_item(entries, first=0, bits=8, form="US"):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, bits])
    item.add_new("LUTData", "US" if form.endswith("US") else "OW", STORED[form](entries))
    return item


def packed(entries):
    return entries.astype("u1").tobytes() + b"\0" * (len(entries) % 2)


STORED = {
    "US": lambda entries: entries.tolist(),
    "words": lambda entries: entries.astype("<u2").tobytes(),
    "high bytes": lambda entries: (entries << 8).astype("<u2").tobytes(),
    "packed": packed,
    "packed US": lambda entries: np.frombuffer(packed(entries), "<u2").tolist(),
}
DEEP = np.array([[0, 100, 355, 356, 1124, 2148, 4095]], "u2")
CURVE = np.arange(3001) * 255 // 3000
CURVED = np.array([[0, 0, 21, 21, 87, 174, 255]]) / 255  # DEEP through CURVE, from 100


@pytest.mark.parametrize("form", STORED)
@pytest.mark.parametrize("sequence", ["VOILUTSequence", "ModalityLUTSequence"])
def test_a_long_table_of_8_bit_entries(sequence, form, tmp_path):
    tags = {sequence: [table_item(CURVE, 100, form=form)]}
    path = write_dicom(tmp_path / "a.dcm", DEEP, bits=12, **tags)
    assert_allclose(read_image(path)[0], CURVED, atol=1e-6)


@pytest.mark.parametrize("form", ["words", "high bytes", "packed"])
@pytest.mark.parametrize("bits", [8, 16])
def test_a_long_palette_of_8_bit_entries(form, bits, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", DEEP, "PALETTE COLOR")
    dataset = pydicom.dcmread(path)
    for colour, entries in {"Red": CURVE, "Green": 255 - CURVE, "Blue": 0 * CURVE}.items():
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [3001, 100, bits])
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", STORED[form](entries))
    dataset.save_as(path)
    rounding = 1 / 255 if (form, bits) == ("high bytes", 16) else 1e-6
    assert_allclose(read_image(path), [CURVED, 1 - CURVED, 0 * CURVED], atol=rounding)


@pytest.mark.parametrize(("bits", "count"), [(9, 512), (12, 4096), (16, 65536)])
@pytest.mark.parametrize("order", "<>")
def test_deep_tables_in_either_byte_order(bits, count, order, tmp_path):
    entries = np.arange(count)[::-1]
    item = table_item(entries, bits=bits, form="words")
    item.LUTData = entries.astype(f"{order}u2").tobytes()
    path = write_dicom(tmp_path / "a.dcm", RAMP, VOILUTSequence=[item])
    dataset = pydicom.dcmread(path)
    if order == ">":
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRBigEndian
    pydicom.dcmwrite(path, dataset)
    assert_allclose(read_image(path)[0], 1 - RAMP / (count - 1), atol=1e-6)


@pytest.mark.parametrize("first", [-900, 2**16 - 900])  # as explicit and implicit VR give it
def test_a_table_that_starts_below_zero(first, tmp_path):
    tags = {"RescaleIntercept": -1000, "VOILUTSequence": [table_item(CURVE, first)]}
    assert_allclose(read_image(write_dicom(tmp_path / "a.dcm", DEEP, **tags))[0], CURVED, atol=1e-6)


@pytest.mark.parametrize("sequence", ["VOILUTSequence", "ModalityLUTSequence"])
@pytest.mark.parametrize("emptied", [["LUTData"], ["LUTDescriptor"], ["LUTData", "LUTDescriptor"]])
def test_an_empty_table_is_no_table(sequence, emptied, tmp_path):
    item = table_item(CURVE, form="words")
    item.update(dict.fromkeys(emptied))
    path = write_dicom(tmp_path / "a.dcm", RAMP, **{sequence: [pydicom.Dataset(), item]})
    assert_allclose(read_image(path)[0], RAMP / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("descriptor", "message"), [([4000, 0, 12], "3001 entries"), ([3001, 0, 10], "runs to 3000")]
)
def test_a_table_that_belies_its_descriptor_is_refused(descriptor, message, tmp_path):
    item = table_item(np.arange(3001))
    item.LUTDescriptor = descriptor
    with pytest.raises(ValueError, match=message):
        read_image(write_dicom(tmp_path / "a.dcm", RAMP, VOILUTSequence=[item]))


@pytest.mark.parametrize("window", ["file", (0, 9000)])
@pytest.mark.parametrize(
    ("polarity", "stored", "tags"),
    [
        ("MONOCHROME2", np.array([[4095, 9, 4094]], "u2"), [("US", 4095)]),
        ("MONOCHROME1", np.array([[0, 9, 1]], "u2"), [("US", 0)]),
        ("MONOCHROME1", np.array([[5, 9, 3]], "u2"), [("US", 8), ("US", 4)]),
        ("MONOCHROME2", np.array([[-2000, 9, -5]], "i2"), [("SS", -2000)]),
        ("MONOCHROME2", np.array([[-2000, 9, -5]], "i2"), [("US", 63536)]),
    ],
)
def test_padding_is_black(polarity, stored, tags, window, tmp_path):
    path = write_dicom(tmp_path / "a.dcm", stored, polarity, 12, RescaleIntercept=7)
    unpadded = read_image(path, window=window)
    dataset = pydicom.dcmread(path)
    for name, tag in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), tags, strict=False):
        dataset.add_new(name, *tag)
    dataset.save_as(path)
    assert unpadded.all()
    assert_array_equal(read_image(path, window=window), unpadded * [0, 1, 1])


def test_12_bit_jpeg_names_its_decoder_and_is_not_skipped():
    if "pylibjpeg" in pydicom.pixels.get_decoder(pydicom.uid.JPEGExtended12Bit).available_plugins:
        pytest.skip("its decoder is installed")
    path = pydicom.data.get_testdata_file("JPGExtended.dcm", download=False)
    with pytest.raises(ImportError, match="pip install pylibjpeg pylibjpeg-libjpeg"):
        ImageFiles([path]).inspect()


SOFT = {"Modality": "CT", "WindowCenter": 40, "WindowWidth": 400}


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"WindowWidth": 350},
        lambda: {"WindowCenter": [-600, 40], "WindowWidth": [1500, 400]},
        lambda: {"VOILUTFunction": "SIGMOID"},
        lambda: {"VOILUTSequence": [table_item(CURVE)]},
        lambda: {"Modality": "", "SOPClassUID": pydicom.uid.CTImageStorage, "WindowCenter": 50},
    ],
)
def test_ct_files_with_different_windows_need_one(change, tmp_path):
    paths = [
        write_dicom(tmp_path / "a.dcm", RAMP, **SOFT),
        write_dicom(tmp_path / "b.dcm", RAMP, **SOFT | change()),
    ]
    sites = {
        path.name: Bunch(X=ImageFiles([path]), y=np.ones(1), groups=None, frame=pd.DataFrame([0]))
        for path in paths
    }
    for arrive in (
        list,
        lambda _: [(path, 0) for path in paths],
        lambda _: combine_sources(sites).X,
    ):
        with pytest.raises(InputError, match=r"a\.dcm.*b\.dcm|b\.dcm.*a\.dcm") as raised:
            open_images(arrive(paths)).survey()
        assert raised.value.parameters == ("window",)
    assert_array_equal(*ImageFiles(paths, window=(40, 400)).first(2).pixels)


def test_ct_is_compared_by_its_window_and_not_by_how_it_is_stored(tmp_path):
    paths = [
        write_dicom(tmp_path / "a.dcm", RAMP.astype("i2"), **SOFT),
        write_dicom(
            tmp_path / "b.dcm",
            RAMP.astype("u2") + 1024,
            bits=12,
            **SOFT | {"RescaleIntercept": -1024, "WindowCenter": ["40.0", "-600"]},
        ),
        write_dicom(tmp_path / "c.dcm", RAMP, Modality="DX", WindowCenter=99, WindowWidth=200),
    ]
    assert_array_equal(*ImageFiles(paths).first(3).pixels[:2])
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match="the range"):
        ImageFiles(paths, window=None).first(2)


MIRROR = np.diag([-1.0, 1, 1, 1])


@pytest.mark.parametrize("shape", [(12, 20), (3, 4, 20), (3, 4, 10, 2)])
@pytest.mark.parametrize("kind", ["Nifti1Image", "Nifti2Image"])
def test_nifti_is_turned_only_by_an_orientation_that_it_has(kind, shape, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    volume = getattr(nibabel, kind)(RAMP.reshape(shape), None)
    path = tmp_path / "a.nii.gz"
    nibabel.save(volume, path)
    stored = read_image(path, orient=False)
    assert_array_equal(read_image(path), stored)
    volume.header["sform_code"] = 1  # beside a matrix of zeros
    nibabel.save(volume, path)
    assert_array_equal(read_image(path), stored)
    volume.header.set_qform(MIRROR, code=1)
    nibabel.save(volume, path)
    assert_array_equal(read_image(path), stored[:, ::-1])


@pytest.mark.parametrize("affines", [(MIRROR, None), (None, MIRROR), (MIRROR, MIRROR)])
def test_a_nifti_mask_stays_on_its_anatomy(affines, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    volume = RAMP.reshape(3, 4, 20)
    for name, values, affine in zip("am", (volume, volume > 99), affines, strict=True):
        nibabel.save(nibabel.Nifti1Image(values.astype("u1"), affine), tmp_path / f"{name}.nii")
    path = tmp_path / "t.csv"
    path.write_text("file,y,mask\na.nii,1,m.nii\n")
    data = load_image_table(path, image="file", label="y", mask="mask", orient=True)
    assert_array_equal(data.masks[0], data.X[0] > 99)
