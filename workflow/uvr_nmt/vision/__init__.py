"""Topics, the topic-image lookup table, retrieval and image features."""

# Stages name these files without importing the slow libraries that write them.
CAPTION_TOPICS = "caption_topics.parquet"
TABLE_MANIFEST, TABLE = "lookup.json", "lookup_table.parquet"
