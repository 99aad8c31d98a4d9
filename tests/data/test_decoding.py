import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps

from dialoggraph.errors import InputError
from dialoggraph.vision import open_image

RED, WHITE = (255, 0, 0), (255, 255, 255)


@pytest.mark.parametrize(
    ("name", "mode", "stored", "shown"),
    [
        ("grey.png", "L", 100, (100, 100, 100)),
        ("bits.png", "1", 1, WHITE),
        ("opaque.png", "RGBA", (*RED, 255), RED),
        ("clear.png", "RGBA", (*RED, 0), WHITE),
        ("half.png", "LA", (0, 128), (127, 127, 127)),
        ("print.jpg", "CMYK", (0, 255, 255, 0), RED),
        ("palette.gif", "P", RED, RED),
        ("deep.png", "I;16", 100 * 257, (100, 100, 100)),
        ("big_endian.tif", "I;16B", 100 * 257, (100, 100, 100)),
    ],
)
def test_every_mode_keeps_its_colour(tmp_path, name, mode, stored, shown):
    Image.new(mode, (8, 8), stored).save(tmp_path / name)
    image = open_image(tmp_path / name)
    assert (image.mode, image.getpixel((4, 4))) == ("RGB", shown)


def test_a_transparent_palette_entry_is_white(tmp_path):
    Image.new("P", (8, 8), RED).save(tmp_path / "a.png", transparency=0)
    assert open_image(tmp_path / "a.png").getpixel((0, 0)) == WHITE


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_exif_rotation_is_applied_once(tmp_path, suffix):
    upright = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.rot90(upright)).save(path, exif=exif)
    np.testing.assert_array_equal(open_image(path), upright)
    np.testing.assert_array_equal(open_image(open_image(path)), upright)


@pytest.mark.parametrize("kept_share", [0, 0.01, 0.8])
def test_a_cut_off_file_is_named(tmp_path, kept_share):
    path = tmp_path / "cut.jpg"
    Image.linear_gradient("L").save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept_share)])
    with pytest.raises(InputError, match=r"cut\.jpg: "):
        open_image(path)


def test_a_photo_over_the_pixel_limit_is_refused(tmp_path):
    Image.new("1", (13_400, 13_400)).save(tmp_path / "huge.png", compress_level=1)
    with pytest.raises(InputError, match=r"huge\.png.*178956970"):
        open_image(tmp_path / "huge.png")


@pytest.mark.parametrize(
    ("photo", "message"),
    [
        ("absent.jpg", "absent.jpg.*No such file"),
        (Image.new("F", (2, 2)), "32-bit"),
        (Image.new("RGB", (0, 2)), "no pixels"),
        (np.zeros((2, 2, 3)), "not ndarray"),
    ],
)
def test_other_mistakes_are_explained(photo, message):
    with pytest.raises(InputError, match=message):
        open_image(photo)


def marked():
    """60 wide and 40 high, with a white top left corner."""
    image = Image.new("RGB", (60, 40))
    image.paste("white", (0, 0, 16, 16))
    return image


def white_corner(image):
    corners = {"top left": (4, 4), "top right": (image.width - 4, 4)}
    return [name for name, place in corners.items() if image.getpixel(place)[0] > 200]


@pytest.mark.parametrize("suffix", ["heic", "avif", "jfif", "webp"])
def test_a_phone_photo_is_turned_once(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / f"a.{suffix}"
    (pillow_heif.from_pillow(marked()) if suffix == "heic" else marked()).save(path, exif=exif.tobytes())
    for image in (open_image(path), open_image(io.BytesIO(path.read_bytes()))):
        assert (image.size, white_corner(image)) == ((40, 60), ["top right"])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_agrees_with_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    marked().save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as stored:
        np.testing.assert_array_equal(open_image(tmp_path / "a.jpg"), ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("resolution", [b"72", b"7", b""])
def test_odd_exif_keeps_its_orientation(tmp_path, resolution):
    entries = [
        struct.pack("<HHIHH", ExifTags.Base.Orientation, 3, 1, 6, 0),
        struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, len(resolution) + 1, resolution),
        struct.pack("<HHIHH", ExifTags.Base.ResolutionUnit, 3, 1, 2, 0),
    ]
    marked().save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0" + struct.pack("<IH", 8, 3) + b"".join(entries) + bytes(4))
    assert white_corner(open_image(tmp_path / "a.jpg")) == ["top right"]


def test_damaged_exif_is_ignored(tmp_path):
    marked().save(tmp_path / "a.jpg", exif=b"Exif\0\0nonsense")
    assert white_corner(open_image(tmp_path / "a.jpg")) == ["top left"]


def test_200_megapixels_are_read_at_an_eighth(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "a.jpg", quality=10)
    assert open_image(tmp_path / "a.jpg").size == (2040, 1530)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize(("min_side", "size"), [(10, (15, 10)), (11, (30, 20)), (99, (60, 40))])
def test_a_reduced_photo_keeps_the_side_asked_for(tmp_path, suffix, min_side, size):
    marked().save(tmp_path / f"a.{suffix}")
    assert min(min_side, 40) <= open_image(tmp_path / f"a.{suffix}", min_side).height <= size[1]
