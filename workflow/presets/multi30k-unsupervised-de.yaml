# The same protocol on English-German. Its 14,500 sentences a side are too few to align, so each
# language also has task2's five captions of each photo in its own half.

extends: multi30k-unsupervised
experiments:
  - {corpus: multi30k-en-de-task2, systems: [unsupervised], seeds: [1]}
training: {max_epochs: 2}
