# Every experiment of Zhang et al. (2020), with its settings, and probes of what the images do.
# It is weeks of GPU time. To run a part, name an experiment, a corpus, or both:
#   --config only=table2        only=table1/wmt16-en-ro        only=wmt14-en-de
# A dry run (-n) prints the disk space that it needs, and the photos to fetch by hand.

extends: wmt14-en-de # which has the recipe, and the big systems

systems:
  mmt_big: {extends: mmt, model: {size: big}}
  vr_random_mapping: {extends: vr, retrieval: {random_mapping: true}}
  vr_shuffled_features: {extends: vr, image_features: shuffled}
  vr_random_features: {extends: vr, image_features: random}
  vr_interpolate: {extends: vr, fusion: {interpolate: true}}
  vr_one_image: {extends: vr, topics: {one_image_per_topic: true}}
  vr_released: {extends: vr_interpolate, topics: {one_image_per_topic: true}}
  vr_coco: {extends: vr, images: coco-train2014}
  vr_multi30k_and_coco: {extends: vr, images: [multi30k, coco-train2014]}
  vr_word_topics: {extends: vr, topics: {unit: word}}
  vr_no_own_photo: {extends: vr, retrieval: {own_photo: false}}
  text_masked: {extends: text, train_with_masks: true}
  vr_masked: {extends: vr, train_with_masks: true}
  mmt_masked: {extends: mmt, train_with_masks: true}

experiments:
  - &table1 {name: table1, title: Table 1, corpus: wmt16-en-ro, systems: [text, vr]}
  - &table1_big {<<: *table1, systems: [text_big, vr_big]}
  - {<<: *table1, corpus: wmt14-en-de}
  - {<<: *table1_big, corpus: wmt14-en-de}
  - {<<: *table1, corpus: wmt14-en-fr}
  - {<<: *table1_big, corpus: wmt14-en-fr, model: {dropout: 0.1}} # as in Vaswani et al. (2017)

  - &table2
    name: table2
    title: Table 2
    corpus: multi30k-en-de
    systems: [text, vr, mmt]
    seeds: [1, 2, 3]
    tests: [test2016, test2017]
    tokenising: {lowercase: true}
    bpe: {merges: 10000}
    training: {max_updates: 10000, validate_every: null, patience: 10}
  - {<<: *table2, systems: [text_big, vr_big, mmt_big]}
  - {<<: *table2, corpus: multi30k-en-fr}
  - {<<: *table2, corpus: multi30k-en-fr, systems: [text_big, vr_big, mmt_big]}

  # Section 6, with base models on English-Romanian.
  - name: controls
    title: Is it the pictures, or the mapping?
    corpus: wmt16-en-ro
    systems: [text, vr, vr_shuffled_features, vr_random_features, vr_random_mapping]
    probes: [wrong_images]
  - name: images
    title: Images for each sentence
    corpus: wmt16-en-ro
    sweep: {retrieval.m: [0, 1, 3, 5, 7, 9, 15, 20, 30]}
  - name: captions
    title: Share of the captions
    corpus: wmt16-en-ro
    sweep: {topics.caption_share: [0.1, 0.3, 0.5, 0.7, 0.9]}
  - name: coco
    title: COCO's photos
    corpus: wmt16-en-ro
    systems: [text, vr, vr_coco, vr_multi30k_and_coco]
  - name: gate
    title: A fixed gate
    corpus: wmt16-en-ro
    sweep: {fusion.gate: [0.1, 0.3, 0.5, 0.7, 0.9]}

  # Beyond the paper. Only Multi30K's sentences have photos of their own.
  - name: variants
    title: The released code, and other variants
    corpus: wmt16-en-ro
    systems: [text, vr, vr_interpolate, vr_one_image, vr_released, vr_word_topics]
  - <<: *table2
    name: variants
    title: The released code, and other variants
    systems: [text, vr, vr_no_own_photo]
    probes: [wrong_images]
  - <<: *table2
    name: masks
    title: Can images fill a gap?
    systems: [text_masked, vr_masked, mmt_masked]
    probes: [masked_colours, masked_nouns]
