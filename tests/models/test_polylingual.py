import itertools

import jax
import numpy as np
import pytest
from scipy.special import gammaln

import jaxtopics as jt
from jaxtopics.evaluation import match_topics
from jaxtopics.models.polylingual.em import Polylingual
from jaxtopics.models.polylingual.translations import number_languages, number_links
from jaxtopics.report import Report

pytestmark = pytest.mark.usefixtures("quick_compilation")

# German has the words 0 to 59 and English 50 to 109, so ten are spelled alike and mean different things.
TOPICS = np.random.default_rng(0).dirichlet(np.full(60, 0.1), (2, 3))
TERMS = np.array([np.repeat([0, 1], 60), np.r_[0:60, 50:110]])
TRUTH = Polylingual(np.ones((3, 110)), np.full(3, 0.2), 0.1, None, None, TERMS, np.hstack(TOPICS))
MODEL = jt.PolylingualLDA(3)


def sample(seed, length):
    return jt.PolylingualLDA(3, languages=("de", "en")).sample(jax.random.key(seed), TRUTH, 300, length)


SAMPLE = sample(0, np.tile([12, 36], 150))


@pytest.fixture(scope="module")
def fitted(quick_compilation):
    return jt.fit(MODEL, SAMPLE.counts, languages=SAMPLE.languages, links=SAMPLE.links)


def test_the_planted_topics_line_up_with_each_languages_shares(fitted):
    german = match_topics(TOPICS[0], fitted.topics_in("de")[:, :60])
    english = match_topics(TOPICS[1], fitted.topics_in(" EN")[:, 50:])
    assert max(*german.distances, *english.distances) < 0.15
    np.testing.assert_array_equal(german.second, english.second)
    np.testing.assert_allclose(fitted.topics_in("de")[:, :60].sum(1), 1, atol=1e-5)
    spoken = np.repeat(np.arange(300) % 2, np.diff(SAMPLE.offsets))
    shares = [np.bincount(SAMPLE.assignments[spoken == each]) / (spoken == each).sum() for each in (0, 1)]
    np.testing.assert_allclose(fitted.language_shares[:, german.second], shares, atol=0.02)
    view = Report(fitted, SAMPLE.counts).views[0].view
    assert [int(word) for word, _ in view.cards[0].lists[1][1]] == fitted.top_words(5, "en")[0]


def test_linked_documents_are_inferred_as_enumeration_has_it(fitted):
    german, english = (np.asarray(fitted.top_words(1, language))[:, 0] for language in fitted.languages)
    documents = [[german[0], german[1]], [english[1], english[1], english[2]]]
    rows = np.hstack(
        [fitted.topics_in(name)[:, own] for name, own in zip(["de", "en"], documents, strict=True)]
    )
    choices, alpha = np.array(list(itertools.product(range(3), repeat=5))), np.asarray(fitted.alpha, float)
    posterior = np.eye(3)[choices].sum(1) + alpha
    weights = rows[choices, np.arange(5)].prod(1) * np.exp(gammaln(posterior).sum(1))
    exact = weights @ posterior / (weights.sum() * (5 + alpha.sum()))
    found = fitted.transform(documents, languages=["de", "en"], links=[7, 7])
    np.testing.assert_allclose(found, [exact, exact], atol=0.02)
    alone = fitted.log_likelihood([[english[0]], []], languages="en")
    np.testing.assert_allclose(
        alone, [np.log(alpha @ fitted.topics_in("en")[:, english[0]] / alpha.sum()), 0], 1e-3
    )


def test_a_missing_language_is_detected_and_foreign_words_are_unseen(fitted):
    new = sample(1, 24)
    assert fitted.detect_languages(new.counts) == new.languages
    given = fitted.held_out(new.counts, languages=new.languages)
    assert given == fitted.held_out(new.counts, languages=[None] * 300) and given.unseen_share < 0.02
    assert fitted.held_out(new.counts, languages="de").unseen_share > 0.3
    with pytest.raises(jt.InputError, match=r"no language 'fr'.*'de', 'en'"):
        fitted.transform(new.counts, languages="fr")


def test_select_keeps_each_documents_language_and_link():
    found = jt.select(
        MODEL, SAMPLE.counts, [1, 3], 1, languages=SAMPLE.languages, links=SAMPLE.links, max_steps=20
    )
    assert found.best == 3 and found.fitted.languages == ("de", "en")


def test_a_locale_is_one_language_however_it_is_typed():
    numbers, names = number_languages(["pt-BR", "en", "PT_br", "EN", None], 5)
    assert (numbers.tolist(), names) == ([1, 0, 1, 0, -1], ("en", "pt-BR"))
    assert number_languages("pt_BR", 1, names)[0].tolist() == [1]
    assert number_links(["pt-BR/1", "en/1", "pt_BR/2", "en/2"], numbers[:4], names).tolist() == [0, 0, 1, 1]


def test_links_may_hold_the_language_or_be_missing():
    languages, names = np.array([0, 1, 0, 1, 0, 1]), ("de", "en")
    links = ["de/den/1", "EN/den/1", "a_de.txt", "a_en.txt", "", None]
    assert number_links(links, languages, names).tolist() == [0, 0, 1, 1, 2, 3]
    assert number_links([1, 1.0, " 1", "de", np.nan, "en"], languages, names).tolist() == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"links": None}, "Pass languages= and links="),
        ({"links": "id"}, "one value for each"),
        ({"links": [1, 2]}, "links has 2 values for 300"),
        ({"links": range(300)}, "No document with words in 'en' is linked"),
        ({"languages": ["de", ""] * 150}, "Row 1 has no language"),
    ],
)
def test_bad_links_and_languages_are_refused(known, message):
    with pytest.raises(jt.InputError, match=message):
        jt.fit(MODEL, SAMPLE.counts, **{"languages": SAMPLE.languages, "links": SAMPLE.links} | known)
