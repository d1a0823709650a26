"""A reversible tokeniser for any script: punctuation is split off, marked where it clung."""

import regex

JOINER = "￭"
ESCAPES = {"␢": "␢0", JOINER: "␢1"}
# Combining marks, zero-width joiners, and apostrophes and hyphens between letters stay in a word.
WORD = r"[\p{L}\p{N}\p{M}\u200c\u200d]++"
TOKEN = regex.compile(rf"({WORD}(?:(?:['’-]|(?<=\d)[.,](?=\d)){WORD})*+)|\X")
JOINT = regex.compile(f"{JOINER} | {JOINER}|{JOINER}")


def tokenise(line: str) -> str:
    tokens = []
    for chunk in line.split():
        matches = list(TOKEN.finditer(chunk))
        for i, match in enumerate(matches):
            token = match[0].translate(str.maketrans(ESCAPES))
            # Words are left bare where possible, so that each has one form.
            before = i > 0 and (not match[1] or bool(matches[i - 1][1]))
            after = not match[1] and i + 1 < len(matches) and bool(matches[i + 1][1])
            tokens.append(JOINER * before + token + JOINER * after)
    return " ".join(tokens)


def detokenise(tokens: str) -> str:
    text = JOINT.sub("", tokens)
    for character, escape in reversed(ESCAPES.items()):
        text = text.replace(escape, character)
    return text
