# Multi30K English-German with the tiny model: `text` beside `vr`, on a laptop's CPU.
# The recipe is a shorter form of one chosen on val. docs/results.md has the scores.

experiments:
  - {corpus: multi30k-en-de, systems: [text, vr], seeds: [1]}

images: multi30k
tokenising: {tokeniser: moses, lowercase: true} # as in all published Multi30K scores
cleaning: {keep_overlap: true} # as the papers do
bpe: {merges: 10000}
model: {norm: post, dropout: 0.15}
training: {max_epochs: 10, warmup: 400, batch_tokens: 2048, bpe_dropout: 0, concatenate: 0, choose_by: bleu}
decoding: {length_penalty: 1}
