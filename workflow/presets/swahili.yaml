# English-Swahili news from MAFAND, with every setting at its default.

experiments:
  - {corpus: mafand-en-sw, systems: [text]}
