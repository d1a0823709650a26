# What monolingual text is worth. Each seed draws some of Multi30K's English-German pairs, and gives
# each language a different half of the rest as text. `text` learns from the drawn pairs alone.
# All recipes are the defaults. To run one size: --config only=pairs-1000

tokenising: {tokeniser: moses, lowercase: true} # as in all published Multi30K scores

systems:
  text_100: {extends: text, sample: 100}
  text_1000: {extends: text, sample: 1000}
  text_3000: {extends: text, sample: 3000}
  text_10000: {extends: text, sample: 10000}
  semi_supervised_100: {extends: semi_supervised, sample: 100}
  semi_supervised_1000: {extends: semi_supervised, sample: 1000}
  semi_supervised_3000: {extends: semi_supervised, sample: 3000}
  semi_supervised_10000: {extends: semi_supervised, sample: 10000}

experiments:
  - &sample
    name: pairs-100
    corpus: multi30k-en-de
    systems: [text_100, semi_supervised_100]
    tests: [test2016]
  - {<<: *sample, name: pairs-1000, systems: [text_1000, semi_supervised_1000], seeds: [1, 2]}
  - {<<: *sample, name: pairs-3000, systems: [text_3000, semi_supervised_3000]}
  - {<<: *sample, name: pairs-10000, systems: [text_10000, semi_supervised_10000]}
  - {<<: *sample, name: pairs-29000, systems: [text]}
