"""The migration of checkpoints of format version 1, which hold neither their vocabulary nor their tokeniser.

Their rows belong to the words that texts gave then, so the texts of such a fit are counted by those rules again.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import cache

from jaxtopics.text import languages
from jaxtopics.text.tokenizer import VERSION_1_SETTINGS, Tokenizer

# How its stop lists differed from those of Stopwords ISO.
_REMOVED = {
    "de": "gott macht mann mensch menschen mittel ordnung recht rechte rechten suche wissen zeit",
    "es": """acuerdo cuenta empleo estado estados general medio pais poder tiempo trabajar trabajo valor
        verdad""",
    "fr": "essai état force naturel naturelle naturelles parole pièce retour sein valeur voie",
    "it": """citta città consiglio forza futuro gente gruppo mondo paese peccato piedi registrazione
        stati tempo titolo uomo vita""",
    "pt": """apoio área caminho conselho direita estado grupo noite obra pessoas poder povo sistema tempo
        trabalhar trabalho valor verdade viagem""",
    "ru": """белый вечер взгляд вода война глаз голова голос город дверь деньги дорога друг душа жена
        женщина жизнь земля книга комната лицо любить люди мать машина мира москва народ нога ночь
        окно отец плечо правда путь работа работать ребенок россия рука русский свет сила слово
        советский стол страна товарищ улица утро человек""",
}

_ADDED = {
    "ar": """أنه أنها بأن فإن لأن والتي والذي الذين يتم تم أيضا أخرى تكون يكون عبر مثل بعض وهي وهو وكان
        وقد ولكن كذلك العديد عندما بينما""",
    "de": "obwohl meisten mehrere innerhalb aufgrund bzw",
    "el": """ότι ήταν είναι έχει έχουν είχε είχαν όπως επίσης αυτό αυτή αυτά αυτός αυτές αυτοί αυτού
        αυτής αυτών μπορεί μπορούν αλλά μεταξύ οποία οποίο οποίος οποίες οποίοι ενώ κάθε καθώς μέχρι
        πολύ περίπου ωστόσο δύο όταν όπου όμως ένα ένας μία μόνο πιο έως""",
    "hi": """जाता जाती जाते गए गई गयी अन्य अधिक उन्होंने बीच दौरान जिसमें लगभग क्योंकि किए दोनों था थी
        थीं होगा होगी सकती रही मैं हम तुम मुझे""",
    "ro": "însă fiind erau decât într dintr printr își precum privind adesea doar astfel",
    "ru": "является являются например поскольку образом некоторые многие либо среди таких имеют которое",
    "th": "ผู้ พวก สามารถ ตัว เช่น หาก แม้ ฉัน คุณ ครับ ค่ะ",
    "tr": "arasında aynı şekilde fazla boyunca örneğin genellikle",
    "zh": "没有 通常 包括 成为 一种 一个",
}


class Version1Tokenizer(Tokenizer):
    """For `Corpus.from_texts`, to count texts as they were for a checkpoint of format version 1."""

    def adapted_to(self, texts: Sequence[str]) -> Tokenizer:
        plain = Tokenizer(**self.__getstate__() | VERSION_1_SETTINGS)
        if self.split is not None:
            return plain
        if self.language == "auto":
            plain = dataclasses.replace(
                plain, language=languages.detect(plain._sample(texts), _stop_words, by_script=False)
            )
        if self.stop_words != "auto":
            return plain
        return dataclasses.replace(plain, stop_words={code: _stop_words(code) for code in plain.languages})


@cache
def _stop_words(language: str) -> frozenset[str]:
    import stopwordsiso

    if language == "en":
        return languages.stop_words("en")
    listed = stopwordsiso.stopwords(language) - set(_REMOVED.get(language, "").split())
    return languages.as_stop_words([*listed, *_ADDED.get(language, "").split()], language)
