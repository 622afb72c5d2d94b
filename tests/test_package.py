import subprocess
import sys
from importlib import metadata
from pathlib import Path

import jaxtopics as jt

ROOT = Path(__file__).parents[1]
FOR_TEXTS_AND_FILES = """babel chardet icu4py loky pypdf Stemmer python_calamine docx regex rispy selectolax
stopwordsiso xlsxwriter sklearn matplotlib pandas"""


def test_counts_are_fitted_without_the_packages_for_texts_and_files():
    program = f"""
import sys
sys.modules.update(dict.fromkeys({FOR_TEXTS_AND_FILES.split()}))  # Importing one of these now fails.
import numpy, jaxtopics as jt
counts = numpy.kron(numpy.eye(2), numpy.full((9, 4), 3))
print(jt.fit(jt.LDA(2), counts).transform(counts).max(1).min() > 0.9)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "True"


def test_there_is_one_version():
    assert jt.__version__ == metadata.version("jaxtopics")
    assert f"\nversion: {jt.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_benchmarks_have_one_entry_point():
    def help_of(*command):
        return subprocess.check_output(
            [sys.executable, "benchmarks", *command, "--help"], cwd=ROOT, text=True
        )

    assert "time-to-quality" in help_of() and "--seeds" in help_of("time-to-quality")
