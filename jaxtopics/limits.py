"""The stated limits on input. Each is far above real use, and is checked before memory is spent."""

from __future__ import annotations

from jaxtopics.types import InputError

MAX_DOCUMENT_CHARACTERS = 100_000_000
MAX_DOCUMENTS = 1_000_000_000
MAX_WORDS = 50_000_000
MAX_COLUMNS = 2_000  # of JSON records, where every new key widens all the rows
MAX_TOPIC_ENTRIES = 2**31 - 1  # K × V: flat positions in a topic matrix fit 32 bits
MAX_EMPTY_DOCUMENTS = 10_000_000  # that a count file's header may claim beyond its entries


def _check(value: int, limit: int, what: str, advice: str) -> None:
    if value > limit:
        raise InputError(f"{what} is {value:,}, past the limit of {limit:,}. {advice}")


def check_document_size(characters: int, place: str) -> None:
    if characters > MAX_DOCUMENT_CHARACTERS:
        raise InputError(
            f"The text in {place} is past the limit of {MAX_DOCUMENT_CHARACTERS:,} characters "
            "for one document. Split it into several."
        )


def check_shape(num_documents: int, num_words: int) -> None:
    _check(num_documents, MAX_DOCUMENTS, "The number of documents", "Split the corpus.")
    _check(num_words, MAX_WORDS, "The size of the vocabulary", "Drop rare words, or number the words from 0.")


def check_claimed_shape(num_documents: int, num_words: int, num_entries: int) -> None:
    """For a file's header: an empty row costs memory, but no bytes of the file."""
    check_shape(num_documents, num_words)
    what = "The number of empty documents that the file claims"
    _check(num_documents - num_entries, MAX_EMPTY_DOCUMENTS, what, "Check its header.")


def check_topic_matrix(num_topics: int, num_words: int) -> None:
    what = f"Topics × words ({num_topics:,} × {num_words:,})"
    _check(num_topics * num_words, MAX_TOPIC_ENTRIES, what, "Use fewer topics or a smaller vocabulary.")


def check_columns(num_columns: int) -> None:
    _check(num_columns, MAX_COLUMNS, "The number of distinct keys", "Give every record the same few keys.")


MAX_TOKENS = 2**31 - 1
