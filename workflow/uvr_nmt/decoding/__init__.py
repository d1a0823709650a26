"""Beam search, for any model that can take one step."""
