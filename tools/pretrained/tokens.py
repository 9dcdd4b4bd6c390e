"""Writes varied strings, and the ids that the tokenizers library gives them, for tokens.R."""

import json
import random
import sys
import unicodedata
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
]
COUNT = 10_000
LIMIT = 512

PHRASES = [
    "Ça coûte 3,50 € à Zürich, señor.",
    "Tiếng Việt có dấu",
    "İstanbul'da ıslak STRAẞE ǅ ﬁn Å",
    "ΟΔΥΣΣΕΥΣ και ο Σίσυφος",
    "Съешь ещё этих булок",
    "東京は日本の首都です。",
    "我爱机器学习、对吗",
    "한국어 문장입니다",
    "مَرْحَبًا بالعالم",
    "שָׁלוֹם עולם",
    "हिन्दी में लिखा",
    "ภาษาไทยง่าย",
    "👩\u200d👩\u200d👧 👍🏽 🇫🇷 ❤\ufe0f 🫠",
    "don't I'LL we've it\u2019s 'd 're'm",
    "https://example.org/a_b?c=1&d=%20#e",
    "1,234.56 ½ ² Ⅷ ٣ 1e-9",
    "NA",
    "\\E \\Q $0 \\",
]
SPECIALS = ["[CLS]", "[SEP]", "[MASK]", "[PAD]", "[UNK]", "[mask]", "[SEP", "##ing"]
SPECIALS += ["<s>", "</s>", "<mask>", "<pad>", "<unk>", "<mask", "Ġ"]
INVISIBLE = (
    "\t\n\r\x01\x0b\x0c\x1c\x1f\x7f\x85\xa0\xad\u180e\u2003\u200b\u2028\u202e\u3000\ufeff\ufffd"
)


def varied_strings() -> list[str]:
    """The same strings on every run."""
    rng = random.Random(1)
    prose = " ".join(topics.values()).split()
    # Characters that are newer than a machine's ICU cannot be expected to agree.
    assigned = [
        chr(point)
        for point in range(1, 0x30000)
        if unicodedata.category(chr(point)) not in ("Cn", "Cs")
    ]
    alphabets = [c for c in assigned if ord(c) < 0x3400]

    def words(count: int) -> str:
        start = rng.randrange(len(prose) - count)
        return " ".join(prose[start : start + count])

    def fragment() -> str:
        return rng.choice(
            [
                words(rng.randint(1, 12)),
                words(2).upper(),
                rng.choice(PHRASES),
                unicodedata.normalize("NFD", rng.choice(PHRASES)),
                rng.choice(SPECIALS),
                "".join(rng.choices(INVISIBLE + "   ", k=rng.randint(1, 4))),
                "".join(rng.choices(assigned, k=rng.randint(1, 4))),
                "".join(rng.choices(alphabets, k=rng.randint(1, 8))),
                rng.choice("aé=語 ") * rng.choice([2, 3, 7, 99, 100, 101]),
            ]
        )

    def mixture(count: int) -> str:
        return "".join(fragment() + rng.choice(["", " ", " ", "  "]) for _ in range(count))

    strings = ["", " ", *INVISIBLE, *SPECIALS, *PHRASES, "ab" * 50_000, " " * 50_000 + "end"]
    strings += [words(rng.randint(300, 5000)) for _ in range(50)]
    strings += [mixture(rng.randint(50, 1500)) for _ in range(50)]
    return strings + [mixture(rng.randint(1, 8)) for _ in range(COUNT - len(strings))]


def main() -> None:
    strings = varied_strings()
    ids = {}
    for name in MODELS:
        tokenizer = Tokenizer.from_pretrained(name)
        tokenizer.no_padding()
        tokenizer.enable_truncation(LIMIT)
        ids[name] = [encoding.ids for encoding in tokenizer.encode_batch(strings)]
    answers = {"strings": strings, "limit": LIMIT, "ids": ids}
    (Path(sys.argv[1]) / "tokens.json").write_text(json.dumps(answers), encoding="utf-8")


if __name__ == "__main__":
    main()
