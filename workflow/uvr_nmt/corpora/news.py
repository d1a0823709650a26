"""The paper's WMT tasks, and a small stand-in made of news."""

from collections.abc import Iterable
from pathlib import Path

from uvr_nmt.settings import Corpus, Split

COMMON = (
    "training/europarl-v7.{}-en.*",
    "commoncrawl.{}-en.*",
    "training/news-commentary-v9.{}-en.*",
)
FRENCH = ("un/undoc.2000.fr-en.*", "giga-fren.release2.fixed.*.gz")


def corpora(data_dir: Path) -> dict[str, Corpus]:
    wmt = data_dir / "wmt"

    def sgml(name: str, target: str) -> Split:
        """WMT19's archive has each set once, under the direction into English."""
        stem = f"dev/{name}-{target}en"
        return Split(
            source=(wmt / f"{stem}-ref.en.sgm",), target=(wmt / f"{stem}-src.{target}.sgm",)
        )

    def wmt14(target: str, more: Iterable[str], *dev_years: int) -> Corpus:
        return Corpus(
            source="en",
            target=target,
            train=_text(wmt, target, [*(name.format(target) for name in COMMON), *more]),
            dev=_text(wmt, target, [f"dev/newstest{year}.*" for year in dev_years]),
            tests={"newstest2014": sgml("newstest2014", target)},
        )

    europarl = ["training-parallel-ep-v8/europarl-v8.ro-en.*"]
    older = ["news-test2008", "newssyscomb2009", *(f"newstest{y}" for y in range(2009, 2013))]
    samples = ["train/news-commentary-v8.20k.lc", "train/opennmt-sample.10k.tok"]
    news = data_dir / "news"
    return {
        "wmt16-en-ro": Corpus(
            source="en",
            target="ro",
            train=_text(wmt, "ro", europarl, wmt / "en-ro.tmx.gz"),
            dev=sgml("newsdev2016", "ro"),
            tests={"newstest2016": sgml("newstest2016", "ro")},
        ),
        "wmt14-en-de": wmt14("de", (), 2013),
        "wmt14-en-fr": wmt14("fr", FRENCH, 2012, 2013),
        "news-en-de": Corpus(
            source="en",
            target="de",
            train=_text(news, "de", [f"{n}.*.gz" for n in samples + [f"en-de/{n}" for n in older]]),
            dev=_text(news, "de", ["en-de/newstest2013.*.gz"]),
            tests={"newstest2014": _text(news, "de", ["en-de/newstest2014-deen.*.gz"])},
        ),
    }


def _text(folder: Path, target: str, names: list[str], *tables: Path) -> Split:
    """A star in a name stands for the language."""
    sources, targets = (tuple(folder / n.replace("*", x) for n in names) for x in ("en", target))
    return Split(source=sources, target=targets, file=tables)
