# Spanish-Guarani from AmericasNLP 2021, with every setting at its default.

experiments:
  - {corpus: americasnlp-es-gn, systems: [text]}
