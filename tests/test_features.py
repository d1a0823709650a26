import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from torchvision.models import ResNet50_Weights, resnet50

from support import CPU
from uvr_nmt.corpora.captions import Captions
from uvr_nmt.errors import UserError
from uvr_nmt.pipeline.stages.images import ImportFeatures
from uvr_nmt.util.atomic import write_lines
from uvr_nmt.vision.photos import load_pixels
from uvr_nmt.vision.resnet import PhotoEncoder


def import_features(out, listing, given):
    ImportFeatures(listing, given, out=out).run()


def photo(width, height):
    pixels = np.random.default_rng(width).integers(256, size=(height, width, 3), dtype=np.uint8)
    return Image.fromarray(pixels).filter(ImageFilter.BoxBlur(1))


def test_features_equal_torchvisions(tmp_path, resnet_weights):
    sizes = [(500, 333), (375, 500), (224, 224), (61, 90), (640, 427)]
    paths = [tmp_path / f"{width}.jpg" for width, _ in sizes]
    for path, size in zip(paths, sizes, strict=True):
        photo(*size).save(path)
    plain = resnet50().eval().requires_grad_(False)
    plain.load_state_dict(torch.load(resnet_weights))
    plain.fc = torch.nn.Identity()
    transform = ResNet50_Weights.IMAGENET1K_V1.transforms()
    expected = plain(torch.stack([transform(Image.open(path)) for path in paths])).numpy()

    ours = np.concatenate(list(PhotoEncoder(resnet_weights, CPU, torch.float32).encode(paths)))
    np.testing.assert_allclose(ours, expected, rtol=2e-3, atol=2e-3)
    assert not np.allclose(ours, np.roll(expected, 1, axis=0), rtol=2e-3, atol=2e-3)


def test_photos_are_read_as_a_viewer_shows_them(tmp_path):
    def pixels(image, **options):
        image.save(tmp_path / "photo.png", **options)
        return load_pixels(tmp_path / "photo.png")

    upright = photo(300, 260)
    exif = Image.Exif()
    exif[274] = 6  # stored a quarter turn anticlockwise
    assert (pixels(upright.rotate(90, expand=True), exif=exif) == pixels(upright)).all()
    grey = upright.convert("L")
    assert (pixels(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)) == pixels(grey)).all()
    assert (pixels(Image.new("RGBA", (300, 300), (0, 0, 0, 0))) == 255).all()


def test_a_photo_that_is_cut_short_is_named(tmp_path):
    photo(300, 300).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:3000])
    with pytest.raises(UserError, match=r"cut\.jpg.*corrupt"):
        load_pixels(tmp_path / "cut.jpg")


def test_other_weights_are_refused(tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match=r"other\.pth: not weights for"):
        PhotoEncoder(tmp_path / "other.pth", CPU, torch.float32)


def test_given_features_follow_the_list(tmp_path):
    write_lines(tmp_path / "list", ["b.jpg#1", "b.jpg#2", "a.jpg"])
    np.save(tmp_path / "given.npy", np.array([[1, 2], [1, 2], [5, 6]], np.float32))
    import_features(
        tmp_path, Captions(tmp_path / "list", tmp_path / "list"), tmp_path / "given.npy"
    )
    assert np.load(tmp_path / "features.npy").tolist() == [[1, 2], [5, 6]]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 4)), "3 rows, but .* 2 lines"),
        (np.zeros((2, 4, 7, 7)), "one row for each image"),
        (np.array([[1.0], [np.nan]]), "row 2"),
    ],
)
def test_bad_features_are_refused(tmp_path, array, message):
    write_lines(tmp_path / "list", ["a.jpg", "b.jpg"])
    np.save(tmp_path / "given.npy", array)
    with pytest.raises(UserError, match=message):
        import_features(
            tmp_path, Captions(tmp_path / "list", tmp_path / "list"), tmp_path / "given.npy"
        )
