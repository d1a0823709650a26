# What the stages need under `--sdm conda`. A test keeps it equal to pyproject.toml's list.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - huggingface-hub>=1.0
      - numpy>=2.0
      - pandas>=2.2
      - pillow>=11
      - platformdirs>=4
      - pooch>=1.8
      - pyarrow>=18
      - pydantic>=2.12,<3
      - pyyaml>=6
      - rich>=14
      - sacrebleu>=2.5,<3
      - sacremoses>=0.2,<0.3
      - safetensors>=0.5
      - scikit-learn>=1.5
      - scipy>=1.14
      - stopwordsiso>=0.7,<0.8
      - subword-nmt>=0.3.8,<0.4
      - torch>=2.14
      - torchvision>=0.29
      - typer>=0.20
      - xopen>=2
