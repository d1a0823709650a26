# For `engine: fairseq`. It needs an older Python than this project does.
# conda takes the GPU build of PyTorch if the machine that installs it has a GPU driver, or if
# CONDA_OVERRIDE_CUDA is set to the driver's CUDA version.
channels: [conda-forge]
dependencies:
  - fairseq=0.12.3
