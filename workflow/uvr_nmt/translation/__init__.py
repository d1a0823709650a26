"""From raw text to raw text: the translator, and all that keeps it faithful to its input."""
