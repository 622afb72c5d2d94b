"""Any number of files as one prepared corpus, in bounded memory and on all cores.

Texts are counted in batches, each with words of its own. Once all have been seen, the vocabulary is chosen and each
batch becomes a shard.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxtopics import storage
from jaxtopics.corpus.corpus import Corpus, Splitter, as_texts, count_stream
from jaxtopics.corpus.matrices import count_words
from jaxtopics.io.documents import Documents, iter_documents
from jaxtopics.io.prepared import (
    MANIFEST,
    Manifest,
    PreparedCorpus,
    ShardFile,
    blocks_path,
    pack_shard,
    shard_path,
    write_shard,
)
from jaxtopics.text.tokenizer import Tokenizer
from jaxtopics.text.vocabulary import GrowingIndex, as_vocabulary, choose_words, require_words
from jaxtopics.threads import map_ahead
from jaxtopics.types import InputError

MAX_WORDS = 100_000
READ_ROWS = 1000
BATCH_SIZE = 1 << 24  # in characters
DOCUMENT_SIZE, TOKEN_SIZE = 100, 30  # what each costs in memory, as characters
SHARD_ENTRIES = 1 << 24  # of counts, which need no tokenising
MOST_CANDIDATES = 2_000_000  # words tallied at once. Past this, the rarer half is forgotten.


class _Batch(NamedTuple):
    content: Any  # texts, lists of tokens or a Corpus
    ids: list[str] | None
    id_column: str | None


def prepare(
    sources: Any,
    path: str | os.PathLike[str],
    *,
    tokenizer: Tokenizer | Splitter | None = None,
    min_documents: int | None = None,
    max_share: float | None = None,
    max_words: int | None = MAX_WORDS,
    phrases: bool = False,
    packed: bool = False,
    num_workers: int | None = None,
    overwrite: bool = False,
    on_batch: Callable[[int], None] | None = None,
    **reading: Any,
) -> PreparedCorpus:
    """Count documents into a folder that `fit` can stream. A failure leaves any older folder whole.

    Args:
        sources: A path, or an iterable of paths and batches. A batch is a list of texts or of token lists,
            `Documents`, a `Corpus` or a matrix of counts. Counts keep their columns.
        path: The folder to make.
        tokenizer: With `phrases` and the limits, as in `Corpus.from_texts`. The first batch settles the
            language and the phrases.
        packed: Also store the documents as packed blocks, so that a stream keeps an accelerator busy. It takes
            about 2.5 times the disk.
        num_workers: Processes that tokenise; by default, one for each core.
        overwrite: Replace a prepared corpus that is already there.
        on_batch: Called with the number of documents counted so far.
        reading: Keywords of `read_documents`, such as `text=` and `id=`.
    """
    is_one = isinstance(sources, str | os.PathLike | Corpus | Documents | np.ndarray) or sparse.issparse(
        sources
    )
    bounds = {"min_documents": min_documents, "max_share": max_share, "max_words": max_words}
    on_batch = on_batch or (lambda _: None)
    with _new_folder(Path(path), overwrite) as folder:
        batches = _batches([sources] if is_one else sources, reading)
        if not (first := list(islice(batches, 2))):
            raise InputError("There are no documents.")
        content, manifest = first[0].content, Manifest(id_column=first[0].id_column)
        workers = 1 if len(first) == 1 or isinstance(content, Corpus) else num_workers or _cores()
        batches = chain(_drain(first), batches)
        is_counts = isinstance(content, Corpus)
        if (is_counts or _is_tokens(content)) and (tokenizer is not None or phrases):
            raise InputError("A tokeniser and phrases are for texts, but the sources hold counts or tokens.")
        if is_counts and (min_documents, max_share, max_words) != (None, None, MAX_WORDS):
            raise InputError("Limits on words are for texts and tokens. Counts keep their columns.")
        if is_counts:
            _copy_counts(batches, folder, manifest, on_batch)
        else:
            if not _is_tokens(content):
                manifest.tokenizer = _settle(tokenizer, content, phrases)
            if max_share is None and manifest.tokenizer is not None and not manifest.tokenizer.stop_words:
                bounds["max_share"] = 1.0
            with _workers(workers) as pool:
                _count_words(
                    batches, folder, manifest, bounds, partial(map_ahead, pool, depth=workers), on_batch
                )
        if not np.any(manifest.word_counts):
            raise InputError("There are no words to learn from: all the counts are 0.")
        if packed:
            shards = [(folder, *each, len(manifest.word_counts)) for each in enumerate(manifest.shards)]
            with ThreadPoolExecutor(workers) as threads:
                manifest.shards = list(map_ahead(threads, pack_shard, shards, workers))
        manifest.write(folder)
    return PreparedCorpus(path)


def _cores() -> int:
    from loky import cpu_count

    return cpu_count()


def _drain(items: list[_Batch]) -> Iterator[_Batch]:
    while items:
        yield items.pop(0)


@contextmanager
def _new_folder(path: Path, overwrite: bool) -> Iterator[Path]:
    """A draft that takes the place of `path` once the block has succeeded."""
    target = path.resolve()
    if target.exists():
        names = os.listdir(target) if target.is_dir() else [target.name]
        if not target.is_dir() or set(names) - {
            MANIFEST,
            *(file(target, i).name for i in range(len(names)) for file in (shard_path, blocks_path)),
        }:
            raise InputError(f"{path} holds something other than a prepared corpus. Give a new folder.")
        if names and not overwrite:
            raise InputError(
                f"{path} already holds a prepared corpus. Give a new folder, or allow overwriting."
            )
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name[:48]}.", dir=target.parent))
    draft, old = scratch / "new", scratch / "old"
    try:
        draft.mkdir()
        yield draft
        if target.exists():
            shutil.copymode(target, draft)  # a private folder stays private
            target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _workers(number: int) -> Iterator[Executor]:
    """Loky starts fresh interpreters, so JAX's threads are not forked and the caller's script needs no guard."""
    if number == 1:
        with ThreadPoolExecutor(1) as thread:
            yield thread
        return
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(number)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _batches(sources: Iterable[Any], reading: dict[str, Any]) -> Iterator[_Batch]:
    """Texts and tokens in batches of even size, across the ends of files, and counts as they come."""
    content: list[Any] = []
    ids: list[str] = []
    size, done, id_column = 0, 0, None
    for part in _parts(sources, reading):
        if isinstance(part.content, Corpus):
            yield part
            continue
        id_column = id_column or part.id_column
        numbers = map(str, range(done + 1, done + len(part.content) + 1))
        weight = TOKEN_SIZE if _is_tokens(part.content) else 1
        for document, name in zip(part.content, part.ids or numbers, strict=True):
            content.append(document)
            ids.append(name)
            size += DOCUMENT_SIZE + weight * len(document)
            if size >= BATCH_SIZE:
                yield _Batch(content, ids if id_column else None, id_column)
                content, ids, size = [], [], 0
        done += len(part.content)
    if content:
        yield _Batch(content, ids if id_column else None, id_column)


def _parts(sources: Iterable[Any], reading: dict[str, Any]) -> Iterator[_Batch]:
    kinds: set[str] = set()
    for source in sources:
        for part in (
            iter_documents(source, READ_ROWS, **reading)
            if isinstance(source, str | os.PathLike)
            else [source]
        ):
            if isinstance(part, Documents):
                part.warn()
                own_ids = part.id_column is not None or (
                    part.ids[0] != "1" and isinstance(part.content, Corpus)
                )
                batch = _Batch(part.content, part.ids if own_ids else None, part.id_column)
            elif sparse.issparse(part) or (isinstance(part, np.ndarray) and part.ndim == 2):
                batch = _Batch(Corpus.from_counts(part), None, None)
            elif isinstance(part, Corpus):
                batch = _Batch(part, None, None)
            else:
                part = list(part)
                batch = _Batch(
                    [() if each is None else each for each in part] if _is_tokens(part) else as_texts(part),
                    None,
                    None,
                )
            if not len(batch.content):
                continue
            is_counts = isinstance(batch.content, Corpus)
            kinds.add("counts" if is_counts else "tokens" if _is_tokens(batch.content) else "texts")
            if len(kinds) > 1:
                raise InputError(
                    f"The sources mix {' and '.join(sorted(kinds))}. Prepare one kind at a time."
                )
            yield batch


def _is_tokens(content: Sequence[Any]) -> bool:
    return isinstance(next((each for each in content if each is not None), None), list | tuple | np.ndarray)


def _settle(tokenizer: Tokenizer | Splitter | None, texts: list[str], phrases: bool) -> Tokenizer | None:
    if phrases:
        return Corpus.from_texts(
            texts, tokenizer=tokenizer, phrases=True, min_documents=1, max_share=1
        ).tokenizer
    return (tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer(split=tokenizer)).adapted_to(texts)


def _copy_counts(
    batches: Iterable[_Batch], folder: Path, manifest: Manifest, on_batch: Callable[[int], None]
) -> None:
    done = 0
    for corpus, ids, _ in batches:
        if not manifest.shards:
            manifest.vocabulary, manifest.tokenizer = corpus.vocabulary, corpus.tokenizer
        elif corpus.num_words != len(manifest.word_counts) or corpus.vocabulary not in (
            None,
            manifest.vocabulary,
        ):
            raise InputError(
                f"The counts from document {done + 1:,} on have other columns than those before "
                f"({corpus.num_words:,} and {len(manifest.word_counts):,} words). Count all with one vocabulary."
            )
        offsets = corpus.counts.indptr
        cuts = np.unique([0, *offsets.searchsorted(np.arange(0, offsets[-1], SHARD_ENTRIES)), len(corpus)])
        for first, end in pairwise(cuts):
            counts = corpus.counts if len(cuts) == 2 else corpus.counts[first:end]
            shard = write_shard(shard_path(folder, len(manifest.shards)), counts, ids and ids[first:end])
            manifest.add(shard, count_words(counts))
        on_batch(done := done + len(corpus))


def _count_words(
    batches: Iterable[_Batch],
    folder: Path,
    manifest: Manifest,
    bounds: dict[str, Any],
    spread: Callable[..., Iterator[Any]],
    on_batch: Callable[[int], None],
) -> None:
    tally, done, drafts = _Tally(), 0, []
    names = (folder / f"draft-{number}" for number in count())
    calls = ((batch, manifest.tokenizer, name) for batch, name in zip(batches, names, strict=False))
    for draft, num_documents, *frequencies in spread(_count_batch, calls):
        tally.add(*frequencies)
        drafts.append(draft)
        on_batch(done := done + num_documents)
    manifest.vocabulary = tally.choose(done, bounds)
    storage.save(words := folder / "words", {}, {"words": manifest.vocabulary}, kind="draft")
    for shard, word_counts in spread(
        _finish, ((each, words, shard_path(folder, i)) for i, each in enumerate(drafts))
    ):
        manifest.add(shard, word_counts)
    words.unlink()


def _count_batch(batch: _Batch, tokenizer: Tokenizer | None, path: Path) -> tuple[Any, ...]:
    index = GrowingIndex()
    stream = index.encode(batch.content) if tokenizer is None else tokenizer.encode(batch.content, index)
    words = tuple(index.words)
    counts = count_stream(stream, words or ("",), tokenizer, False).counts
    arrays = {"counts": counts.data, "words": counts.indices, "offsets": counts.indptr}
    storage.save(path, arrays, {"words": words or ("",), "ids": batch.ids}, kind="draft")
    return (
        path,
        counts.shape[0],
        words,
        np.bincount(counts.indices, minlength=len(words)),
        count_words(counts)[: len(words)],
    )


def _finish(draft: Path, vocabulary: Path, path: Path) -> tuple[ShardFile, np.ndarray]:
    arrays, metadata = storage.load(draft, kind="draft")
    shape = len(arrays["offsets"]) - 1, len(metadata["words"])
    own = Corpus(sparse.csr_array(tuple(arrays.values()), shape=shape), tuple(metadata["words"]))
    counts = own.with_vocabulary(_read_vocabulary(vocabulary)).counts
    draft.unlink()
    return write_shard(path, counts, metadata["ids"]), count_words(counts)


@lru_cache(1)
def _read_vocabulary(path: Path) -> tuple[str, ...]:
    return as_vocabulary(storage.load(path, kind="draft")[1]["words"])


class _Tally:
    """Each word's numbers of documents and of tokens."""

    def __init__(self) -> None:
        self.index, self.frequencies = GrowingIndex(), np.zeros((2, 0))

    def add(self, words: Sequence[str], documents: np.ndarray, tokens: np.ndarray) -> None:
        ids = self.index.encode([words])[:-1]
        self.frequencies = np.pad(
            self.frequencies, ((0, 0), (0, len(self.index.words) - self.frequencies.shape[1]))
        )
        self.frequencies[:, ids] += documents, tokens
        if len(self.index.words) > MOST_CANDIDATES:
            kept = np.argsort(-self.frequencies[1], kind="stable")[: MOST_CANDIDATES // 2]
            words, frequencies = [self.index.words[word] for word in kept], self.frequencies[:, kept]
            self.index, self.frequencies = GrowingIndex(), frequencies
            self.index.encode([words])

    def choose(self, num_documents: int, bounds: dict[str, Any]) -> tuple[str, ...]:
        require_words(self.index)
        keep = choose_words(self.frequencies[0], self.frequencies[1], num_documents, **bounds)
        return tuple(sorted(self.index.words[word] for word in np.flatnonzero(keep)))
