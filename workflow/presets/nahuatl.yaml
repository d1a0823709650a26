# Spanish-Nahuatl from AmericasNLP 2021, with every setting at its default.

experiments:
  - {corpus: americasnlp-es-nah, systems: [text]}
