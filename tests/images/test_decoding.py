import pickle

import cv2
import numpy as np
import pytest
from files import WRITERS, write_dicom, write_image
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from skshortcut.images import ImageFiles, UnreadableFilesError, read_image

GREY = np.random.default_rng(0).integers(20, 230, (6, 9)).astype(np.uint8)
WIDE = GREY.astype(np.int16)
ALIKE = WRITERS | {
    "16-bit.tif": WRITERS["16-bit.png"],
    "big-endian.tif": lambda path, grey: write_image(path, (grey.astype("u2") * 257).astype(">u2")),
    "white-is-zero.tif": lambda path, grey: write_image(
        path, 65535 - grey.astype("u2") * 257, tiffinfo={262: 0}
    ),
    "float.tif": lambda path, grey: write_image(path, grey / np.float32(255)),
    **{
        f"{mode}.png": lambda path, grey, mode=mode: write_image(path, grey, mode)
        for mode in ("P", "LA", "RGB", "RGBA")
    },
    "CMYK.tif": lambda path, grey: write_image(path, grey, "CMYK"),
    "turned.png": lambda path, grey: write_image(path, np.rot90(grey), exif=turned()),
    "turned.tif": lambda path, grey: write_image(path, np.rot90(grey), tiffinfo={274: 6}),
    "turned-16-bit.tif": lambda path, grey: write_image(
        path, np.rot90(grey).astype("u2") * 257, tiffinfo={274: 6}
    ),
    "no-suffix": write_dicom,
    "compressed.dcm": lambda path, grey: write_dicom(path, grey, compress=True),
    "rgb.dcm": lambda path, grey: write_dicom(path, np.dstack([grey] * 3), "RGB"),
    "signed.dcm": lambda path, grey: write_dicom(path, (WIDE - 128).astype("i1")),
    "rescaled.dcm": lambda path, grey: write_dicom(path, grey, RescaleSlope=2, RescaleIntercept=-9),
    "windowed.dcm": lambda path, grey: write_dicom(
        path,
        2 * WIDE + 600,
        RescaleSlope=0.5,
        RescaleIntercept=-1300,
        WindowCenter=[-872, 0],
        WindowWidth=[256, 9],
    ),
    "windowed-inverse.dcm": lambda path, grey: write_dicom(
        path, 1255 - WIDE, "MONOCHROME1", 12, WindowCenter=1128, WindowWidth=256
    ),
}


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return exif


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ALIKE)
def test_one_picture_decodes_alike_however_it_is_stored(name, channels, tmp_path):
    pixels = read_image(ALIKE[name](tmp_path / name, GREY), channels=channels)
    assert_array_equal(pixels, np.stack([GREY / np.float32(255)] * channels), strict=True)


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "colour.png", "colour.tif"])
def test_twelve_bits_keep_their_precision_and_are_not_stretched(name, tmp_path):
    ramp = np.arange(100, 3172, dtype=np.uint16).reshape(-1, 32, 32)
    ramp = ramp if "colour" in name else ramp[:1]
    path = tmp_path / name
    cv2.imwrite(str(path), ramp[::-1].transpose(1, 2, 0))
    assert_allclose(read_image(path), ramp / 65535, rtol=1e-6)
    assert_allclose(read_image(path, bit_depth=12), ramp / 4095, rtol=1e-6)
    with pytest.raises(ValueError, match="outside the 0 to 1023 of 10 bits"):
        read_image(path, bit_depth=10)


def test_a_window_of_your_own_and_none(tmp_path):
    stored = np.array([[0, 1000, 1040, 4095]], dtype=np.uint16)
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": 0, "WindowWidth": 9}
    path = write_dicom(tmp_path / "ct.dcm", stored, bits=12, **tags)
    assert_allclose(read_image(path, window=(40, 400))[0], [[0, 0.4, 0.5, 1]])
    assert_allclose(read_image(path, window=None)[0], stored / 4095)


def test_a_missing_decoder_is_named(tmp_path):
    pydicom = pytest.importorskip("pydicom")
    syntax = pydicom.uid.JPEGLSLossless
    if pydicom.pixels.get_decoder(syntax).is_available:
        pytest.skip("a JPEG-LS decoder is installed")
    path = write_dicom(tmp_path / "a.dcm", GREY, compress=True)
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path)
    with pytest.raises(ImportError, match="JPEG-LS.*pylibjpeg"):
        ImageFiles([path]).first()


def test_nifti_orientation(tmp_path, rng):
    nibabel = pytest.importorskip("nibabel")
    volume = rng.random((4, 5, 6)).astype("f4")
    affine = np.array([[0, -1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / "ras.nii")
    nibabel.save(
        nibabel.Nifti1Image(volume[::-1].transpose(2, 0, 1), affine), tmp_path / "sla.nii.gz"
    )
    for name in ("ras.nii", "sla.nii.gz"):
        assert_array_equal(read_image(tmp_path / name), volume[None])


def test_all_unreadable_files_are_listed_at_once(tmp_path, rng):
    big = rng.integers(255, size=(40, 40)).astype(np.uint8)
    writers = WRITERS | {"a.jpg": write_image, "a.tif": write_image}
    truncated = [write(tmp_path / name, big) for name, write in writers.items()]
    for path in truncated:
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    bad = [tmp_path / "gone.png", *truncated]
    good = write_image(tmp_path / "good.png", GREY)
    with pytest.raises(UnreadableFilesError, match="7 of 8 image files") as raised:
        next(ImageFiles([*bad, good]).batches(1))
    message = str(pickle.loads(pickle.dumps(raised.value)))
    assert all(str(path) in message for path in bad)


def test_an_error_names_the_file_and_a_fault_gives_only_the_reason(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", GREY, RescaleSlope=0)
    reason = "its RescaleSlope is 0, which would give every pixel the same value"
    with pytest.raises(ValueError) as raised:
        read_image(path)
    assert str(pickle.loads(pickle.dumps(raised.value))) == f"{path} cannot be read: {reason}"
    report = ImageFiles([path, tmp_path / "gone.png"]).inspect()
    assert report["fault"].tolist() == [reason, "missing"]


def test_ct_without_a_window_asks_for_one(tmp_path):
    path = write_dicom(tmp_path / "ct.dcm", WIDE, Modality="CT")
    with pytest.raises(ValueError, match="pass window="):
        read_image(path)
    assert_allclose(read_image(path, window=(127.5, 255))[0], GREY / 255, atol=1e-6)


def test_a_size_may_be_a_numpy_integer():
    image = Image.fromarray(GREY)
    assert_array_equal(read_image(image, size=np.int64(4)), read_image(image, size=4))
