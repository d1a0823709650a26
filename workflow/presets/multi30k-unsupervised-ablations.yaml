# The paper's ablations, each on its first iteration alone.

extends: multi30k-unsupervised
experiments:
  - corpus: multi30k-en-fr
    systems: [full, no_translation, no_vectors, neither, no_noise, no_denoising, no_adversary]
systems:
  full: {extends: paper, unsupervised: {iterations: 1}, training: {max_epochs: 1}}
  no_translation: {extends: full, unsupervised: {translation: 0}}
  no_vectors: {extends: full, unsupervised: {start_from_vectors: false}}
  neither: {extends: no_translation, unsupervised: {start_from_vectors: false}}
  no_noise: {extends: full, unsupervised: {word_dropout: 0, shuffle: 0}}
  no_denoising: {extends: full, unsupervised: {denoising: 0}}
  no_adversary: {extends: full, unsupervised: {adversarial: 0}}
score_steps: false
