# Our best Multi30K models, in half an hour each on one core. The recipe was chosen on en-de val.
# They are `text` models, because images gain nothing here: see docs/results.md.

extends: multi30k
experiments:
  - {corpus: multi30k-en-de, systems: [text]}
  - {corpus: multi30k-en-fr, systems: [text]}

model: {dropout: 0.2}
training: {max_epochs: 22, r_drop: 3, placeholders: 0}
