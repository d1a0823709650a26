"""Where each public file comes from, by its path under `data_dir`."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from uvr_nmt.corpora import low_resource


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    members: tuple[str, ...] = ()  # the files and folders to take, if it is an archive
    hashes_text: bool = False  # whether the hash is of a compressed file's contents
    prefix: str = ""  # for its name, where several corpora have a `train.es`

    @property
    def name(self) -> str:
        return self.prefix + self.url.rpartition("/")[2]


MULTI30K = (
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a"
)
COCO, STATMT = "http://images.cocodataset.org", "http://www.statmt.org"
WIKI_VECTORS = {
    "en": "ba5420ac217fb34f15f58ded0d911a4370dfb1f3341fa7511a49ae74c87de282",
    "de": "3020c26e32238ba95a933926763b5c693bf7793bf0c722055cecda1e0283578c",
    "fr": "bc68b0703375da9e81c3c11d0c28f3f8375dd944c209e697c4075e579455ac2a",
}


def _sides(stem: str, *others: str, suffix: str = "") -> tuple[str, ...]:
    """Both sides of a corpus that pairs English with each of `others`."""
    return tuple(f"{stem.format(x)}.{side}{suffix}" for x in others for side in ("en", x))


ARCHIVES = {
    "coco": [
        Download(
            f"{COCO}/annotations/annotations_trainval2017.zip",
            "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
            ("annotations/captions_val2017.json",),
        ),
        Download(
            f"{COCO}/zips/val2017.zip",
            "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
            ("val2017",),
        ),
        Download(
            f"{COCO}/annotations/annotations_trainval2014.zip",
            "031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009",
            ("annotations/captions_train2014.json",),
        ),
        Download(
            f"{COCO}/zips/train2014.zip",
            "ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775",
            ("train2014",),
        ),
    ],
    "wmt": [
        Download(
            "http://data.statmt.org/wmt16/translation-task/training-parallel-ep-v8.tgz",
            "8917bd3bef3bc894c8519ca1f8a4c7c330aad08a1263655a9d99ee13d532e3c7",
            _sides("training-parallel-ep-v8/europarl-v8.{}-en", "ro"),
        ),
        Download(
            f"{STATMT}/wmt13/training-parallel-europarl-v7.tgz",
            "0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7",
            _sides("training/europarl-v7.{}-en", "de", "fr"),
        ),
        Download(
            f"{STATMT}/wmt13/training-parallel-commoncrawl.tgz",
            "c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5",
            _sides("commoncrawl.{}-en", "de", "fr"),
        ),
        Download(
            f"{STATMT}/wmt14/training-parallel-nc-v9.tgz",
            "cb8953f292298e6877ae433c98912b927cb0766b303f4540512ddd286c748485",
            _sides("training/news-commentary-v9.{}-en", "de", "fr"),
        ),
        Download(
            f"{STATMT}/wmt13/training-parallel-un.tgz",
            "29141b5c1eba149a94f7a59d3b1a834b2e47fe0f8758d68dcd77a3d3f497ee47",
            _sides("un/undoc.2000.{}-en", "fr"),
        ),
        Download(
            f"{STATMT}/wmt10/training-giga-fren.tar",
            "3ff8319f6919393520559bfbc7ad6a747ec81b3abc7be9993b338d4b017b4d9a",
            _sides("giga-{}en.release2.fixed", "fr", suffix=".gz"),
        ),
        Download(
            "http://data.statmt.org/wmt19/translation-task/dev.tgz",
            "7a7deccf82ebb05ba508dba5eb21356492224e8f630ec4f992132b029b4b25e7",
            (
                *(f"dev/newstest{year}.{x}" for year in (2012, 2013) for x in ("en", "de", "fr")),
                *(
                    f"dev/{name}-{x}en-{side}.sgm"
                    for name, x in (
                        ("newstest2014", "de"),
                        ("newstest2014", "fr"),
                        ("newsdev2016", "ro"),
                        ("newstest2016", "ro"),
                    )
                    for side in ("ref.en", f"src.{x}")
                ),
            ),
        ),
    ],
}


def _hashes(name: str) -> dict[str, str]:
    """By path, from a file in `sha256sum`'s format."""
    lines = files(__package__).joinpath(name).read_text().splitlines()
    return {path: sha256 for sha256, path in map(str.split, lines)}


DOWNLOADS: dict[str, Download] = {
    **{
        path: Download(MULTI30K + path.removeprefix("multi30k"), sha256)
        for path, sha256 in _hashes("multi30k.sha256").items()
    },
    **{
        path: Download(
            low_resource.addresses()[path],
            sha256,
            hashes_text=True,
            prefix=f"{Path(path).parent.name}-",
        )
        for path, sha256 in _hashes("low_resource.sha256").items()
    },
    **{
        f"{folder}/{member}": archive
        for folder, archives in ARCHIVES.items()
        for archive in archives
        for member in archive.members
    },
    "wmt/en-ro.tmx.gz": Download(
        "https://object.pouta.csc.fi/OPUS-SETIMES/v2/tmx/en-ro.tmx.gz",
        "56bfaa2a8c8bdfccb7b50cc926067e2291347d807004e81faab8762ddbf26302",
    ),
    **{
        f"fasttext/wiki.{code}.vec": Download(
            f"https://dl.fbaipublicfiles.com/fasttext/vectors-wiki/wiki.{code}.vec", sha256
        )
        for code, sha256 in WIKI_VECTORS.items()
    },
}

# By name, the MB of a download, and an estimate of those that are kept from it. Others are small.
MEGABYTES = {
    "annotations_trainval2014.zip": (253, 70),
    "annotations_trainval2017.zip": (253, 4),
    "train2014.zip": (13_511, 13_600),
    "val2017.zip": (816, 820),
    "training-parallel-ep-v8.tgz": (225, 130),
    "training-parallel-europarl-v7.tgz": (658, 1300),
    "training-parallel-commoncrawl.tgz": (918, 1600),
    "training-parallel-nc-v9.tgz": (80, 120),
    "training-parallel-un.tgz": (2366, 4600),
    "training-giga-fren.tar": (2595, 2600),
    "dev.tgz": (39, 6),
    "en-ro.tmx.gz": (23, 23),
    "wiki.en.vec": (6600, 6600),
    "wiki.de.vec": (6000, 6000),
    "wiki.fr.vec": (3000, 3000),
}

BY_HAND = {
    "flickr30k-images": "https://forms.illinois.edu/sec/229675",
    "test_2017_flickr-images": "https://sid.erda.dk/cgi-sid/ls.py?share_id=FxXi7Zkbvt",
    "test_2017_mscoco-images": "https://www.statmt.org/wmt17/multimodal-task.html",
}


def how_to_get(data_dir: Path, folder: Path) -> str:
    """What to tell a user who lacks photos of this folder, if we know anything about it."""
    if folder.parent != data_dir or folder.name not in BY_HAND:
        return ""
    return (
        f"These photos must be requested by hand, at {BY_HAND[folder.name]}\n"
        f"Put them in {folder}, or Multi30K's official features "
        f"(SPLIT-resnet50-avgpool.npy) in {data_dir / 'multi30k/features'}\n"
        "For retrieval, `images: coco-val2017` needs no form: its 5,000 photos download themselves."
    )
