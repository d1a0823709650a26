# fairseq and CTranslate2. fairseq needs an older Python than this project.
channels: [conda-forge, nodefaults]
dependencies:
  - fairseq=0.12.3
  - pytorch=*=cpu*
  - pip
  - pip:
      - ctranslate2>=4.9,<5
