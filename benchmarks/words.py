"""Looks a city's items up as listed, mistyped, held out, and in everyday words.

python benchmarks/words.py toronto_items.csv
"""

import argparse
import random
import statistics
import string
import time
from collections import Counter
from pathlib import Path

from idrl.bins.lookup import Lookup
from idrl.bins.scheme import Scheme
from idrl.inference.sentences import SentenceEncoder
from idrl.io.tables import read_table

QUESTIONS = Path(__file__).with_name("toronto-questions.csv")


def mistyped(text, rng):
    """A letter dropped, added, changed, or swapped with the next."""
    at, letter = rng.randrange(len(text)), rng.choice(string.ascii_lowercase)
    slip = rng.choice(["", letter + text[at], letter, None])
    if slip is None:
        return text[:at] + text[at : at + 2][::-1] + text[at + 2 :]
    return text[:at] + slip + text[at + 1 :]


def right(lookup, asked):
    """In percent. An answer that needs review is wrong."""
    answers = [(lookup.which(query), name) for query, name in asked]
    return 100 * statistics.mean(a["bin"] == name and not a["needs_review"] for a, name in answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--spelling-alone", action="store_true")
    options = parser.parse_args()
    items, rng = list(dict.fromkeys(Scheme.read(options.table).items)), random.Random(options.seed)
    encode = None if options.spelling_alone else SentenceEncoder()
    whole, bins = Lookup(items, encode), Counter(item.casefold() for item, _ in items)
    single = [(item, name) for item, name in items if bins[item.casefold()] == 1]
    print(f"As listed: {right(whole, single):.1f}")
    print(f"With a typo: {right(whole, [(mistyped(i, rng), name) for i, name in single]):.1f}")
    splits = [rng.sample(items, len(items)) for _ in range(5)]
    cut = len(items) // 5
    held_out = [right(Lookup(split[cut:], encode), split[:cut]) for split in splits]
    print(f"Held out: {statistics.mean(held_out):.1f}")
    questions = [(row["query"], row["bin"]) for row in read_table(QUESTIONS, ("query", "bin"))]
    began, share = time.perf_counter(), right(whole, questions)
    milliseconds = 1000 * (time.perf_counter() - began) / len(questions)
    print(f"In everyday words: {share:.1f}, at {milliseconds:.1f} ms a query")


if __name__ == "__main__":
    main()
