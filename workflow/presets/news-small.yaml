# The paper's setting in small: news, which has no photos of its own, with Multi30K's table.
# It needs `news/` in data_dir: see docs/data.md.

experiments:
  - {corpus: news-en-de, systems: [text, vr], seeds: [1]}

images: multi30k
tokenising: {tokeniser: moses, lowercase: true, unescape: true} # part of the training text comes tokenised
cleaning: {max_words: 60, max_ratio: 2.5}
bpe: {merges: 6000}
model: {dropout: 0.1}
training: {max_epochs: 3, validate_every: 1000, batch_tokens: 2048, concatenate: 0, choose_by: bleu}
decoding: {length_penalty: 1}
