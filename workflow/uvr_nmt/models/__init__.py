"""The Transformer and its visual fusion."""
