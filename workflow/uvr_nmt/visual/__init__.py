"""Topics, the topic-image lookup table, retrieval and image features."""
