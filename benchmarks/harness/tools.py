"""Every tool behind one interface, on all cores. Imports and conversion to a tool's own corpus are not timed."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from harness.corpora import in_columns, texts, token_lists
from harness.measuring import CORES, peak_megabytes, timed

Counts = sparse.csr_array
OURS = "jaxtopics"


class Prepared(NamedTuple):
    fit: Callable[[], np.ndarray]  # returns topics by words
    transform: Callable[[Any], Any] | None = None  # returns documents by topics
    convert: Callable[[Counts], Any] = lambda counts: counts  # makes the input of `transform`
    has_workers: bool = False  # in other processes


def jaxtopics(train: Counts, k: int, passes: int | None, seed: int, method: str | None = None) -> Prepared:
    import jaxtopics as jt

    models = []
    length = {"max_steps": passes, "tolerance": 0} if passes else {}

    def fit() -> np.ndarray:
        models.append(jt.fit(jt.LDA(k), train, method=method, seed=seed, progress=False, **length))
        return np.asarray(models[-1].topics)

    return Prepared(fit, lambda counts: models[-1].transform(counts))


def topica(train: Counts, k: int, passes: int | None, seed: int) -> Prepared:
    from topica import LDA, Corpus

    corpus = Corpus.from_documents(token_lists(train))
    model = LDA(k, seed=seed, num_threads=CORES, **short_run(k, passes, "alpha_sum"))
    length = {"iters": passes, "sample_interval": max(passes // 40, 1)} if passes else {}

    def fit() -> np.ndarray:
        model.fit(corpus, progress=False, keep_theta_draws=False, **length)
        return in_columns(model.topic_word, model.vocabulary, train.shape[1])

    return Prepared(fit, model.transform, token_lists)


def tomotopy(train: Counts, k: int, passes: int | None, seed: int) -> Prepared:
    from tomotopy import LDAModel

    warnings.filterwarnings("ignore", "The training result may differ")  # with several workers
    model = LDAModel(k=k, seed=seed)
    for tokens in token_lists(train):
        model.add_doc(tokens)

    def fit() -> np.ndarray:
        model.train(passes or 1000, workers=CORES)  # its own default, 10, is not meant as a whole fit
        return in_columns(list(map(model.get_topic_word_dist, range(k))), model.used_vocabs, train.shape[1])

    return Prepared(
        fit,
        lambda documents: model.infer(documents, workers=CORES)[0],
        lambda counts: list(map(model.make_doc, token_lists(counts))),
    )


def pyrmallet(train: Counts, k: int, passes: int | None, seed: int) -> Prepared:
    """It takes only texts, so its time includes splitting them. It has no setting for threads."""
    from pyrmallet import LatentDirichletAllocation

    length = {"max_iter": passes, "sample_interval": max(passes // 40, 1)} if passes else {}
    model = LatentDirichletAllocation(
        k, random_state=seed, **length, **short_run(k, passes, "doc_topic_prior")
    )
    documents = texts(train)

    def fit() -> np.ndarray:
        return in_columns(model.fit(documents).components_, model.feature_names_in_, train.shape[1])

    return Prepared(fit, model.transform, texts)


def mallet(train: Counts, k: int, passes: int | None, seed: int) -> Prepared:
    """Its time includes starting Java. It learns its priors, which is not its default."""
    folder = tempfile.TemporaryDirectory()

    def run(command: str, **options: Any) -> str:
        flags = [
            each for name, value in options.items() for each in (f"--{name.replace('_', '-')}", str(value))
        ]
        heap = {"_JAVA_OPTIONS": "-Xmx8g"}  # its launcher allows only 1 GB
        return subprocess.check_output(
            ["mallet", command, *flags], cwd=folder.name, env=heap | os.environ, stderr=subprocess.STDOUT, text=True
        )  # fmt: skip

    Path(folder.name, "texts").write_text("".join(f"d x {text}\n" for text in texts(train)))
    run("import-file", input="texts", output="corpus", keep_sequence="true")
    settings = {"optimize_interval": 10, "optimize_burn_in": 200}
    if short := short_run(k, passes, "alpha"):
        settings |= {"alpha": short["alpha"], "optimize_burn_in": short["burn_in"]}

    def fit() -> np.ndarray:
        log = run(
            "train-topics", input="corpus", num_topics=k, num_iterations=passes or 1000, num_threads=CORES,
            random_seed=seed + 1, show_topics_interval=0, word_topic_counts_file="counts", **settings,
        )  # fmt: skip
        eta = ["0.01", *re.findall(r"\[beta: ([\d.,]+)", log)][-1].replace(",", ".")
        lines = [line.split() for line in Path(folder.name, "counts").read_text().splitlines()]
        topics = np.full((k, len(lines)), float(eta))
        for word, (_, _, *pairs) in enumerate(lines):
            for topic, count in (pair.split(":") for pair in pairs):
                topics[int(topic), word] += int(count)
        return in_columns(topics, [line[1] for line in lines], train.shape[1])

    return Prepared(fit, has_workers=True)


def sklearn(train: Counts, k: int, passes: int | None, seed: int, method: str = "batch") -> Prepared:
    from sklearn.decomposition import LatentDirichletAllocation

    model = LatentDirichletAllocation(
        k, learning_method=method, max_iter=passes or 10, n_jobs=CORES, random_state=seed
    )
    return Prepared(lambda: model.fit(train).components_, model.transform, has_workers=True)


def gensim(train: Counts, k: int, passes: int | None, seed: int) -> Prepared:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore

    def bags(counts: Counts) -> list[Any]:
        return list(Sparse2Corpus(sparse.csr_matrix(counts), documents_columns=False))

    corpus, words = bags(train), {word: str(word) for word in range(train.shape[1])}
    model = LdaMulticore(
        None, k, words, workers=CORES, passes=passes or 1, eval_every=None, random_state=seed
    )

    def fit() -> np.ndarray:
        model.update(corpus)
        return model.get_topics()

    return Prepared(fit, lambda documents: model.inference(documents)[0], bags, has_workers=True)


def short_run(k: int, passes: int | None, alpha_sum: str) -> dict[str, Any]:
    """What makes the most of a short run of a MALLET-like sampler: a sparse start, and priors learned early."""
    return {alpha_sum: k / 10, "burn_in": passes // 10, "optimize_interval": 10} if passes else {}


TOOLS: dict[str, Callable[..., Prepared]] = {
    OURS: jaxtopics,
    **{
        f"{OURS}-{method}": partial(jaxtopics, method=method) for method in ("variational", "gibbs", "online")
    },
    **{tool.__name__: tool for tool in (topica, tomotopy, pyrmallet, mallet, sklearn, gensim)},
    "sklearn-online": partial(sklearn, method="online"),
}


def is_installed(tool: str) -> bool:
    package = re.split("[-:]", tool)[0]
    return bool(shutil.which(package) if package == "mallet" else find_spec(package))


def prepare(tool: str, train: Counts, k: int, seed: int = 0) -> Prepared:
    """A tool is NAME, as its makers set it up, or NAME:PASSES."""
    name, _, passes = tool.partition(":")
    return TOOLS[name](train, k, int(passes) if passes else None, seed)


def timed_fit(tool: str, train: Counts, k: int, seed: int = 0) -> tuple[np.ndarray, dict[str, float]]:
    """The topics, and what they cost. Call it in a fresh process."""
    prepared = prepare(tool, train, k, seed)
    topics, seconds = timed(prepared.fit)
    return topics, {"seconds": seconds, "peak_mb": peak_megabytes(prepared.has_workers)}
