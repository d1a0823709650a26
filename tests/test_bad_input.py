"""Each fault stops the workflow before any training, with a message and no traceback."""

import pytest

from uvr_nmt.util.reading import read_lines


def unequal_sides(project):
    project.edit("test.de", lambda lines: lines[1:])
    return "test.en has 12 lines", "test.de has 11 lines"


def empty_corpus(project):
    for name in ("train.en", "train.de", "train.images"):
        project.edit(name, lambda lines: [])
    return "train.en", "are empty"


def nothing_left(project):
    project.config["cleaning"] |= {"max_words": 2}
    return "train.en", "no pair is left", "too_long 240"


def missing_file(project):
    (project.data / "dev.de").unlink()
    return ("dev.de: no such file",)


def missing_photo(project):
    name = next(read_lines(project.data / "captions.images"))
    (project.data / "photos" / name).unlink()
    return f"captions.images, line 1: photo {name} is missing", "missing_images=skip"


def corrupt_photo(project):
    name = next(read_lines(project.data / "captions.images"))
    (project.data / "photos" / name).write_text("not a photo")
    return name, "corrupt"


def photos_by_hand(project):
    project.config |= {"images": "multi30k", "data_dir": "public"}
    return "https://forms.illinois.edu", "Put them in public/flickr30k-images", "coco-val2017"


def unknown_setting(project):
    project.config["training"]["epochs"] = 3
    return "toy.yaml", "unknown setting `training.epochs`"


def captions_declared_in_another_language(project):
    project.config["images"]["language"] = "fr"
    return "captions.en", "language is `fr`", "source language is `en`"


def captions_written_in_another_language(project):
    project.edit("captions.en", lambda lines: ["Ein Hund läuft mit einem Ball."] * len(lines))
    return "captions.en", "looks like `de`, not `en`"


def mmt_without_photos(project):
    project.config["experiments"][0]["systems"] = ["mmt"]
    del project.config["corpora"]["toy"]["dev"]["image_ids"]
    return "dev.en", "needs `image_ids`"


@pytest.mark.parametrize(
    "spoil",
    [
        unequal_sides,
        empty_corpus,
        nothing_left,
        missing_file,
        missing_photo,
        corrupt_photo,
        photos_by_hand,
        unknown_setting,
        captions_declared_in_another_language,
        captions_written_in_another_language,
        mmt_without_photos,
    ],
)
def test_bad_input_stops_early(project, spoil):
    phrases = spoil(project)
    result = project.run()
    assert result.returncode == 1
    for phrase in phrases:
        assert phrase in "\n".join(result.stdout.splitlines()[-15:])
    assert "Traceback" not in result.stdout
    assert not (project.results / "work" / "train").exists()
