"""Carrying the words that a whole-word vocabulary lacks around the model, to its output."""

from uvr_nmt.text.special import SPECIALS, UNK


def fill_unknown(tokens: str, source: str, unknown: list[bool]) -> str:
    """Put the source's unknown words, in order, where a model wrote UNK.

    Any that are left over go as far through the translation as they were through the source.
    """
    words = source.split()
    waiting = (place for place, is_unknown in enumerate(unknown) if is_unknown)
    filled = []
    for token in tokens.split():
        if SPECIALS[UNK] not in token:
            filled.append(token)
        elif (place := next(waiting, None)) is not None:
            filled.append(words[place])
    length = len(filled)
    for place in reversed(list(waiting)):
        filled.insert(round(place / max(1, len(words) - 1) * length), words[place])
    return " ".join(filled)
