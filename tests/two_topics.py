"""A two-topic model small enough to enumerate."""

import numpy as np

WORDS = ("football", "baseball", "tv", "win", "president", "oov")
TOPICS = np.array([[0.30, 0.25, 0.10, 0.30, 0.01, 0.04], [0.01, 0.01, 0.15, 0.25, 0.20, 0.38]], np.float32)
ALPHA = np.array([0.8, 0.2], np.float32)
DOCUMENTS = [["football", "football"], ["football", "president"], ["football", "win", "president"]]
