# Can pictures make up for missing pairs? Each seed trains on its own random sample of Multi30K, and
# retrieves with the English captions of all other training photos. The recipe was chosen on val.

images: multi30k-task2
tokenising: {tokeniser: moses, lowercase: true}
model: {norm: post, dropout: 0.25}
training: {batch_tokens: 1024, bpe_dropout: 0.1, placeholders: 0, validate_every: 500, concatenate: 0, choose_by: bleu}
decoding: {length_penalty: 1}

systems:
  text_1000: {extends: text, sample: 1000, bpe: {merges: 1000}, training: {max_epochs: 45}}
  text_3000: {extends: text, sample: 3000, bpe: {merges: 2000}, training: {max_epochs: 25}}
  vr_1000: {extends: text_1000, image_source: retrieved}
  vr_3000: {extends: text_3000, image_source: retrieved}
  vr_random_features_1000: {extends: vr_1000, image_features: random}
  vr_random_features_3000: {extends: vr_3000, image_features: random}

experiments:
  - &small
    name: pairs-1000
    title: 1,000 pairs
    corpus: multi30k-en-de
    systems: [text_1000, vr_1000, vr_random_features_1000]
    seeds: [1, 2, 3]
    tests: [test2016]
    probes: [new_topics]
  - &larger
    <<: *small
    name: pairs-3000
    title: 3,000 pairs
    systems: [text_3000, vr_3000, vr_random_features_3000]
  # The same models, against the other control.
  - {<<: *small, systems: [vr_random_features_1000, vr_1000]}
  - {<<: *larger, systems: [vr_random_features_3000, vr_3000]}
