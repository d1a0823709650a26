"""Public corpora of languages with little data. docs/data.md has their credits."""

from pathlib import Path
from typing import Any

from uvr_nmt.settings import Corpus, Split

FOLDER = "low-resource"
AMERICAS = {"hch": "wixarika", "bzd": "bribri", "gn": "guarani", "nah": "nahuatl"}
GITHUB = "https://raw.githubusercontent.com"
AMERICASNLP = f"{GITHUB}/AmericasNLP/americasnlp2021/d3f519c6b38299d8149311e65a369047350e6849"
SORBIAN = (
    f"{GITHUB}/mariondimarco/WMT22_UnsupVeryLowResMT_Data/3c71b5147b52adb9c2c8ab752babe53fa6690d5b"
)
MAFAND = f"{GITHUB}/masakhane-io/lafand-mt/d441f8b063d63e95eafb72e84317359e27abf95e"


def corpora(data_dir: Path) -> dict[str, Corpus]:
    folder = data_dir / FOLDER

    def split(stem: str, source: str, target: str, **options: Any) -> Split:
        sources, targets = ((folder / f"{stem}.{code}.gz",) for code in (source, target))
        return Split(source=sources, target=targets, **options)

    def of_three_splits(name: str, source: str, target: str, suffix: str, **more: Any) -> Corpus:
        train, dev, test = (split(f"{name}/{x}", source, suffix) for x in ("train", "dev", "test"))
        return Corpus(
            source=source, target=target, train=train, dev=dev, tests={"test": test}, **more
        )

    related = {"hch": ("americasnlp-es-nah",)}
    americas = {
        f"americasnlp-es-{x}": of_three_splits(
            f"americasnlp/es-{x}", "es", x, x, related=related.get(x, ())
        )
        for x in AMERICAS
    }
    lower = "sorbian/dsb-de"
    return americas | {
        "mafand-en-sw": of_three_splits("mafand-en-sw", "en", "sw", "swa"),
        "sorbian-de-hsb": Corpus(
            source="de", target="hsb", train=split("sorbian/hsb-de/train2021", "de", "hsb")
        ),
        "sorbian-de-dsb": Corpus(
            source="de",
            target="dsb",
            train=split(f"{lower}/train", "de", "dsb"),
            dev=split(f"{lower}/valid2022", "de", "dsb", rows="odd"),
            tests={"test": split(f"{lower}/valid2022", "de", "dsb", rows="even")},
            monolingual={
                "dsb": tuple(folder / lower / f"{x}.dsb.gz" for x in ("mono", "mono-wikipedia"))
            },
            related=("sorbian-de-hsb",),
        ),
    }


def addresses() -> dict[str, str]:
    """By each file's path under `data_dir`."""
    found = {
        "sorbian/dsb-de/mono.dsb": f"{SORBIAN}/66408_DSB_monolingual.txt.gz",
        "sorbian/dsb-de/mono-wikipedia.dsb": f"{SORBIAN}/8815_DSB_wikipedia_2021.txt.gz",
    }
    for code in ("de", "dsb"):
        found[f"sorbian/dsb-de/train.{code}"] = f"{SORBIAN}/40194_train_dsb_de.{code}.gz"
        found[f"sorbian/dsb-de/valid2022.{code}"] = f"{SORBIAN}/valid.{code}.gz"
    for code in ("de", "hsb"):
        found[f"sorbian/hsb-de/train2021.{code}"] = f"{SORBIAN}/train2021.hsb-de.{code}.gz"
    for name in (f"{x}.{code}" for x in ("train", "dev", "test") for code in ("en", "swa")):
        found[f"mafand-en-sw/{name}"] = f"{MAFAND}/data/text_files/en-swa/{name}"
    for target, language in AMERICAS.items():
        for code in ("es", target):
            folder = f"americasnlp/es-{target}"
            found[f"{folder}/test.{code}"] = f"{AMERICASNLP}/test_data/test.{code}"
            for name in (f"train.{code}", f"dev.{code}"):
                found[f"{folder}/{name}"] = f"{AMERICASNLP}/data/{language}-spanish/{name}"
    return {f"{FOLDER}/{name}.gz": url for name, url in found.items()}
