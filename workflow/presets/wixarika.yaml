# Spanish-Wixarika from AmericasNLP 2021, with the related Spanish-Nahuatl corpus.
# The recipe was chosen on dev. docs/results.md has the scores.

experiments:
  - {corpus: americasnlp-es-hch, systems: [semi_supervised]}

bpe: {merges: 3000}
model: {dropout: 0.15}
# Nahuatl has seven times the text, and would crowd Wixarika out at the default temperature.
semi_supervised: {temperature: 10}
training: {max_updates: 7000, batch_tokens: 1024, bpe_dropout: 0.1, concatenate: 0.7}
