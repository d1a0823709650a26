# Multi30K English-German with each sentence's own photo, beside `text` on the same pairs.
# With missing_images=skip, both keep only the pairs whose photo is present.

extends: multi30k
experiments:
  - {corpus: multi30k-en-de, systems: [text, mmt], seeds: [1]}
training: {max_epochs: 15, warmup: null} # since there may be few pairs
