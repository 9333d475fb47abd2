"""Write one picture in many ways."""

import numpy as np
import pytest
from PIL import Image


def write_dicom(path, stored, polarity="MONOCHROME2", bits=None, compress=False, **elements):
    pydicom = pytest.importorskip("pydicom")
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(stored, polarity, bits or 8 * stored.itemsize)
    dataset.update(elements)
    if compress:
        dataset.compress(pydicom.uid.RLELossless)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_image(path, pixels, mode=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.asarray(pixels))
    (image.convert(mode) if mode else image).save(path, **options)
    return path


# Each writes 8-bit grey pixels to a file that shows the same picture.
WRITERS = {
    "8-bit.png": write_image,
    "16-bit.png": lambda path, grey: write_image(path, grey.astype("u2") * 257),
    "monochrome2.dcm": write_dicom,
    "monochrome1.dcm": lambda path, grey: write_dicom(
        path, 65535 - grey.astype("u2") * 257, "MONOCHROME1"
    ),
}
