"""Write the files of a new format version: python -m tests.stored.write. Those of earlier versions never change."""

from pathlib import Path

import jaxtopics as jt
from jaxtopics import storage
from tests.contract.case import all_cases

TEXTS = [
    f"{text} {text}"
    for text in ["The soviet union signed treaties", "Cats were purring in the café", "Goals won the matches"]
    * 8
]
UNFINISHED = {"model": jt.LDA(3), "max_steps": 30, "tolerance": 0, "num_threads": 1}


def write(folder):
    folder.mkdir()
    for case in {type(case.model): case for case in all_cases()}.values():
        fitted = jt.fit(case.model, case.corpus(), method=case.method, options=case.options, **case.side_info)
        fitted.save(folder / f"{type(case.model).__name__}.npz")
    corpus = jt.prepare([TEXTS], folder / "corpus", tokenizer=jt.Tokenizer("en", stem=True), phrases=True)
    jt.fit(
        documents=corpus, checkpoint=folder / "checkpoint", callback=lambda at: at.step == 20, **UNFINISHED
    )
    jt.fit(documents=corpus, **UNFINISHED).save(folder / "finished")


if __name__ == "__main__":
    write(Path(__file__).with_name(f"version_{storage.VERSION}"))
