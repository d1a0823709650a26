"""What survives translation by a cased English-German Multi30K model.

python -m benchmarks.faithful MODEL_DIR [--split test_2016_flickr] [--show]
"""

import argparse
import random
import re
from pathlib import Path

import sacrebleu

from uvr_nmt import Translator
from uvr_nmt.util.reading import blocks, read_lines

FIRST_NAMES = "Maria Priya Kenji Olumide Ingrid Tomasz Fatima Rashid Chloe Mateo".split()
LAST_NAMES = (
    "Gonzalez Okafor Lindqvist Nakamura Kowalski Haddad Whitfield Petrov Nguyen Rossi".split()
)
SPANS = (
    "https://example.org/a?b={}", "anna{}@example.org", "10:{}", "{{name{}}}", "`run({})`",
    "%{}d", "report_{}.pdf",
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--data-dir", type=Path, default=Path("../shared/data"))
    parser.add_argument("--split", default="test_2016_flickr")
    parser.add_argument("--show", action="store_true", help="print some of the translations")
    options = parser.parse_args()
    raw = options.data_dir / "multi30k/data/task1/raw"
    sources, references = (list(read_lines(raw / f"{options.split}.{x}.gz")) for x in ("en", "de"))
    translator, draw = Translator.load(options.model), random.Random(0)

    def translate(lines: list[str]) -> list[str]:
        found = translator.translate(lines)
        for pair in list(zip(lines, found, strict=True))[: 6 * options.show]:
            print("    {}\n      {}".format(*pair))
        return found

    def bleu(lines: list[str], wanted: list[str], lowercase: bool = False) -> str:
        return f"{sacrebleu.corpus_bleu(lines, [wanted], lowercase=lowercase).score:.2f}"

    def joined(lines: list[str], size: int) -> list[str]:
        return [" ".join(block) for block in blocks(lines, size)]

    def survivors(pattern: str, frame: str, inserts: list[str]) -> str:
        """Each insert goes in its `frame`, in place of `pattern` in another sentence."""
        fitting = (line for line in sources if re.search(pattern, line))
        lines = [
            re.sub(pattern, frame.format(insert), line, count=1)
            for insert, line in zip(inserts, fitting, strict=False)
        ]
        kept = (
            re.search(rf"(?<!\w){re.escape(insert)}(?!\w)", found)
            for insert, found in zip(inserts, translate(lines), strict=True)
        )
        return f"{sum(map(bool, kept))} of {len(inserts)}"

    plain = translate(sources)
    print("plain:", bleu(plain, references))
    for size in (2, 3):
        wanted, together = joined(references, size), translate(joined(sources, size))
        print(
            f"joined in {size}s:",
            bleu(together, wanted),
            "apart:",
            bleu(joined(plain, size), wanted),
        )
    capitals = translate([line.upper() for line in sources])
    print("capitals:", bleu(capitals, references, True), "plain:", bleu(plain, references, True))
    numbers = [str(draw.randrange(10 ** draw.randint(2, 7))) for _ in range(100)]
    print("numbers:", survivors(r"(?<=\bman )", "with the number {} ", numbers))
    spans = [SPANS[i % len(SPANS)].format(draw.randrange(10, 60)) for i in range(100)]
    print("addresses and placeholders:", survivors(r"\.$", " at {}.", spans))
    names = [f"{first} {last}" for first in FIRST_NAMES for last in LAST_NAMES]
    print("names:", survivors(r"^A (wo)?man\b", "{}", draw.sample(names, len(names))))


if __name__ == "__main__":
    main()
