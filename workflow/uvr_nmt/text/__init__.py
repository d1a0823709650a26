"""Tokenising, subwords and token ids."""
