# Our best Multi30K models, in half an hour each on one core. The recipe was chosen on en-de val.
# They are `text` models, because images gain nothing here: see docs/results.md.

experiments:
  - {corpus: multi30k-en-de, systems: [text]}
  - {corpus: multi30k-en-fr, systems: [text]}

tokenising: {tokeniser: moses, lowercase: true} # as in all published Multi30K scores
cleaning: {keep_overlap: true} # as the papers do
model: {norm: post, dropout: 0.2}
training: {max_epochs: 22, warmup: 400, r_drop: 3, placeholders: 0}
