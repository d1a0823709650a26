# WMT16 English-Romanian, with the paper's recipe. It is scored with and without diacritics.

extends: wmt14-en-de
experiments:
  - {corpus: wmt16-en-ro, systems: [text, vr, text_big, vr_big], seeds: [1]}
