"""Scores and tables of them."""
