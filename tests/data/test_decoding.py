import numpy as np
import pytest
from PIL import ExifTags, Image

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
