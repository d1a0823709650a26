"""A model folder: JSON, safetensors and plain data files, from which no code runs."""
