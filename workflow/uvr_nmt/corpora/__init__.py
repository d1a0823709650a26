"""Finding, downloading, reading and cleaning corpora and photo collections."""
