"""Special tokens. The ids are fairseq's, so that weights move both ways."""

BOS, PAD, EOS, UNK = range(4)
SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")

# Unicode sets these noncharacters aside for a program's own use. A model reads and writes them in
# place of protected spans: a placeholder for one that acts as a word, and TAG for any other.
PLACEHOLDERS, TAG = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5", "\ufdd6"
RESERVED = PLACEHOLDERS + TAG
# This and a language's code make the piece from which a decoder starts to write that language.
LANGUAGE_TAG = "\ufdd7"
