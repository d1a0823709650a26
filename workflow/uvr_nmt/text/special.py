"""Special token ids. They are fairseq's, so that weights move both ways."""

BOS, PAD, EOS, UNK = range(4)
SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
