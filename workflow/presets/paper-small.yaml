# The study of paper.yaml, with the tiny model on Multi30K English-German, for a laptop's CPU.
# It leaves out COCO, whose photos are 14 GB. docs/results.md has the findings.

extends: multi30k
training: {placeholders: 0}
decoding: {safeguards: false} # each test line goes to the model as it is

systems:
  vr_random_mapping: {extends: vr, retrieval: {random_mapping: true}}
  # The rest have a short schedule, so they have baselines of their own.
  text_short: &short_schedule
    extends: text
    model: {dropout: 0.05}
    training: {max_epochs: null, max_updates: 700, warmup: 200, validate_every: 175, optimiser: muon}
  vr_short: {<<: *short_schedule, extends: vr}
  mmt_short: {<<: *short_schedule, extends: mmt}
  vr_shuffled_features: {extends: vr_short, image_features: shuffled}
  vr_random_features: {extends: vr_short, image_features: random}
  vr_interpolate: {extends: vr_short, fusion: {interpolate: true}}
  vr_one_image: {extends: vr_short, topics: {one_image_per_topic: true}}
  vr_released: {extends: vr_interpolate, topics: {one_image_per_topic: true}}
  vr_subword_topics: {extends: vr_short, topics: {unit: subword}}
  vr_own_photo: {extends: vr_short, retrieval: {own_photo: true}}
  text_masked: {extends: text_short, train_with_masks: true}
  vr_masked: {extends: vr_short, train_with_masks: true}

experiments:
  - name: main
    title: Three seeds
    corpus: multi30k-en-de
    systems: [text, vr, vr_random_mapping]
    seeds: [1, 2, 3]
    probes: [wrong_images]
  - &short
    name: controls
    title: Is it the pictures, or the mapping?
    corpus: multi30k-en-de
    systems: [text_short, vr_short, vr_shuffled_features, vr_random_features]
    tests: [test2016]
  - &sweep
    <<: *short
    name: images
    title: Images for each sentence
    systems: [text_short, vr_short]
    sweep: {retrieval.m: [0, 1, 3, 5, 7, 9, 15, 20, 30]}
  - <<: *sweep
    name: captions
    title: Share of the captions
    sweep: {topics.caption_share: [0.1, 0.3, 0.5, 0.7, 0.9]}
  - <<: *sweep
    name: gate
    title: A fixed gate
    sweep: {fusion.gate: [0.1, 0.3, 0.5, 0.7, 0.9]}
  - <<: *short
    name: variants
    title: The released code, and other variants
    systems:
      [text_short, vr_short, vr_interpolate, vr_one_image, vr_released, vr_subword_topics, vr_own_photo]
  - <<: *short
    name: masks
    title: Can images fill a gap?
    systems: [text_masked, vr_masked]
    probes: [masked_colours, masked_nouns]
  # With missing_images=skip, these keep only the pairs whose photo is present.
  - <<: *short
    name: mmt
    title: The sentence's own photo
    systems: [text_short, mmt_short]
    probes: [wrong_images]
