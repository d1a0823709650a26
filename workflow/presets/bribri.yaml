# Spanish-Bribri from AmericasNLP 2021. There are only pairs, but learning both directions helps.
# The recipe was chosen on dev. docs/results.md has the scores.

experiments:
  - {corpus: americasnlp-es-bzd, systems: [semi_supervised]}

model: {dropout: 0.2}
training: {max_updates: 4500, batch_tokens: 1024, bpe_dropout: 0.1, concatenate: 0.7}
