# WMT14 English-French, with the paper's recipe.

extends: wmt14-en-de
experiments:
  - corpus: wmt14-en-fr
    systems: [text, vr, text_big, vr_big]
    seeds: [1]
    model: {dropout: 0.1} # for big too, as in Vaswani et al. (2017)
