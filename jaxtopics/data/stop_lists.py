"""The English stop list, and corrections to the Stopwords ISO lists that serve the other languages."""

# Function words only. Words such as "fire", "bill", "system" and "interest", which other lists drop, stay.
ENGLISH = """
a an the this that these those some any each every either neither no none all both another other others such
same own much many more most few fewer less least several enough lot lots
i me my mine myself we our ours ourselves us you your yours yourself yourselves he him his himself she her
hers herself it its itself they them their theirs themselves one ones someone somebody something anyone
anybody anything everyone everybody everything nobody nothing
who whom whose which what when where why how whoever whatever whichever whenever wherever whereas whereby
am is are was were be been being have has had having do does did doing done get gets got getting
can cannot could may might must shall should will would ought
ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't mustn't needn't shouldn't wasn't
weren't won't wouldn't let's cant couldnt didnt doesnt dont isnt wasnt wouldnt im ive thats
about above across after against along amid among amongst around as at before behind below beneath beside
besides between beyond by despite down during except for from in inside into of off on onto out outside over
per since than through throughout till to toward towards under unless until up upon versus via vs with within
without
and but or nor so yet if because although though while whilst whether however therefore thus hence moreover
furthermore nevertheless otherwise meanwhile instead
not yes also just only even too very quite rather really almost already always never ever often sometimes
again still now then once here there thereby therein thereof herein somewhere anywhere everywhere elsewhere
else perhaps maybe indeed anyway well like
say says said two three mr mrs ms etc e.g. i.e. a.m. p.m. rt
"""

# Words such as "war", "money" and "state", which those lists drop although a topic can be about them.
CONTENT_WORDS = {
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

# Common function words that those lists lack.
FUNCTION_WORDS = {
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
