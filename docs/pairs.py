"""Draws BLEU against the number of pairs: python docs/pairs.py SCORES.tsv docs/pairs.png

SCORES.tsv is that of the `multi30k-semi-supervised` preset.
"""

import sys

import pandas
from matplotlib.figure import Figure

ALL_PAIRS = 29_000
NO_PAIRS = 30  # where zero is drawn, on a logarithmic axis
LINES = {
    "semi_supervised": ("With the rest as monolingual text", "#0072b2"),
    "text": ("The pairs alone", "#444444"),
}

scores = pandas.read_csv(sys.argv[1], sep="\t").query("direction == 'en-de'")
scores["kind"] = scores.system.str.replace(r"_\d+$", "", regex=True)
scores["pairs"] = scores.system.str.extract(r"_(\d+)$")[0].fillna(ALL_PAIRS).astype(int)
axes = Figure(figsize=(6, 3.6)).add_subplot(xlabel="Pairs", ylabel="bleu_tok", xscale="log")
for kind, (label, colour) in LINES.items():
    # With all of the pairs, no text is left over, so the two lines meet.
    means = (
        scores[(scores.kind == kind) | (scores.pairs == ALL_PAIRS)].groupby("pairs").bleu_tok.mean()
    )
    axes.plot(means, marker="o", color=colour, label=label)
ticks = sorted(set(scores.pairs))
axes.set_xticks([NO_PAIRS, *ticks], ["0", *(f"{tick:,}" for tick in ticks)])
axes.set_ylim(0)
axes.minorticks_off()
axes.spines[["top", "right"]].set_visible(False)
axes.grid(axis="y", color="#e5e7eb")
axes.legend(frameon=False, loc="lower right")
axes.figure.savefig(sys.argv[2], dpi=110, bbox_inches="tight")
