"""Translation from monolingual text alone (Lample et al., 2018)."""

# Stages name these files without importing the slow libraries that write them.
ALIGNED_VECTORS = "source.vec", "target.vec"
DICTIONARY, ALIGNMENT_REPORT = "dictionary.txt", "alignment.json"
