# The demo, and a tour of the main settings. docs/settings.md lists them all.
#
# Its corpus is SYNTHETIC: generated English-German sentences about drawn shapes. Half of them
# call the shape by an invented name that only the captions explain, so pictures can matter.
# Its scores say nothing about real translation.

name: demo # outputs go to results/demo

# Each experiment trains its systems on one corpus, once for each seed. `text` reads no images,
# and `vr` reads the images that it retrieves for each sentence.
experiments:
  - corpus: synthetic-scenes
    systems: [text, vr, vr_random]
    seeds: [1]
    training: {bpe_dropout: 0}
  # This one learns with no pairs at all, from generated text in English and an invented language.
  - corpus: synthetic-text
    systems: [unsupervised]
    training: {max_epochs: 3}

# A system is a set of settings. This one is a control: `vr`, but given random images.
systems:
  vr_random:
    extends: vr
    retrieval: {random_mapping: true}

# The captioned photos to retrieve from: multi30k, coco-val2017, or your own files.
images: synthetic-scenes

# Any section below can also be set in one experiment, or in one system.
bpe:
  merges: 200
topics:
  w: 8 # topics for each caption and sentence
retrieval:
  m: 5 # images for each sentence
model:
  size: tiny # or base, or big
  layers: 2 # enough for this grammar
  dropout: 0.15 # like the other sizes, it follows the corpus if it is left out
training:
  max_epochs: 8
  batch_tokens: 1024
decoding:
  beam: 5
