# WMT14 English-German as in the paper: base and big, with and without retrieval.
# Each of the four models takes a day or more on one GPU. `--config processes=4` trains on four.

experiments:
  - {corpus: wmt14-en-de, systems: [text, vr, text_big, vr_big], seeds: [1]}

systems:
  text_big: {extends: text, model: {size: big}}
  vr_big: {extends: vr, model: {size: big}}

images: multi30k
tokenising: {tokeniser: moses}
cleaning: {keep_overlap: true} # as the papers do
bpe: {merges: 40000}
topics: {unit: subword, w: 8}
retrieval: {m: 5, own_photo: true}
model: {size: base, norm: post, attention_dropout: 0.1}
training:
  max_epochs: null
  max_updates: 200000
  batch_tokens: 4096
  accumulate: 4
  schedule: inverse_sqrt
  warmup: 8000
  weight_decay: 0
  placeholders: 0
  bpe_dropout: 0
  concatenate: 0
  validate_every: 1000
  choose_by: bleu
  patience: null
decoding: {beam: 5, length_penalty: 1, safeguards: false} # each test line goes to the model as it is
