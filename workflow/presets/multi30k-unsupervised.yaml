# Lample et al.'s protocol on Multi30K English-French, with no outside data: each language learns
# from a different half of the training photos' captions. Each seed is another split.
# The recipes were chosen on val. docs/results.md has the scores.

experiments:
  - corpus: multi30k-en-fr
    systems: [unsupervised, paper]
    seeds: [1, 2]

systems:
  # The paper's method, cut down to train in minutes on a CPU.
  paper:
    extends: unsupervised_paper
    model: {layers: 1, width: 256}
    lexicon: {refine: true} # in place of the paper's dictionary, which came from Wikipedia
    training: {max_epochs: 6, learning_rate: 0.003}

tokenising: {tokeniser: moses, lowercase: true}
cleaning: {keep_overlap: true} # as the papers do
model: {layers: 3, dropout: 0.1}
training: {max_epochs: 14, warmup: 100, batch_tokens: 2048}
score_steps: true
