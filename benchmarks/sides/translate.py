"""translate.py JOB.json: one engine's search, from subwords in memory to subwords in memory.

The peers run this under their own Python, so each engine imports only what it needs.
"""

import json
import sys
import time
from pathlib import Path


def ours(job):
    from uvr_nmt.decoding.translate import Request, translate_sentences
    from uvr_nmt.settings import Decoding
    from uvr_nmt.translation.translator import Translator
    from uvr_nmt.util.devices import tune_memory

    tune_memory()  # as our commands do, and as the peers' environment does for them
    translator = Translator.load(job["model"], precision=job["precision"])
    # The peers do not cut long lines, or bar loops.
    translator.vocabularies = translator.vocabularies._replace(longest_source=1000)
    lengths = {"max_length_ratio": 0, "max_length_extra": job["max_length"]}
    settings = Decoding(beam=job["beam"], safeguards=False, **lengths)

    def translate(lines):
        tokens = [line.replace("@@ ", "") for line in lines]
        members, vocabularies = translator.members(tokens, None), translator.vocabularies
        ids = list(map(vocabularies.source.encode, tokens))
        found = translate_sentences(members, vocabularies, ids, Request(settings))
        return [best.text for (best,) in found]

    return translate


def fairseq(job):
    import argparse

    import torch
    from fairseq.models.transformer import TransformerModel

    torch.serialization.add_safe_globals([argparse.Namespace])
    hub = TransformerModel.from_pretrained(job["model"], "checkpoint.pt", max_tokens=job["batch"])
    hub.eval()
    options = {"beam": job["beam"], "max_len_a": 0, "max_len_b": job["max_length"]}
    return lambda lines: hub.translate(lines, **options)


def ctranslate2(job):
    from ctranslate2 import Translator

    translator = Translator(
        job["model"], compute_type="int8", inter_threads=job["cores"], intra_threads=1
    )

    def translate(lines):
        results = translator.translate_batch(
            [line.split() for line in lines],
            beam_size=job["beam"],
            max_decoding_length=job["max_length"],
            max_batch_size=job["batch"],
            batch_type="tokens",
        )
        return [" ".join(result.hypotheses[0]) for result in results]

    return translate


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    translate = {"ours": ours, "fairseq": fairseq, "ctranslate2": ctranslate2}[job["engine"]](job)
    translate(job["lines"][:1])  # what an engine loads on first use is start-up
    began = time.perf_counter()
    if job["one_by_one"]:
        outputs = [translate([line])[0] for line in job["lines"]]
    else:
        outputs = translate(job["lines"])
    seconds = time.perf_counter() - began
    tokens = [f"{line} ".replace("@@ ", "").strip() for line in outputs]
    print(json.dumps({"seconds": seconds, "tokens": tokens}))
