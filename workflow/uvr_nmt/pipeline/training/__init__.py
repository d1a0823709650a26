"""The work of the `train` stage, which imports torch."""
