"""Times sentence-transformers on the texts that embed.R wrote, and prints the best seconds."""

import json
import sys
import time
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer


def main() -> None:
    name, threads, file = sys.argv[1:]
    torch.set_num_threads(int(threads))
    model = SentenceTransformer(name, device="cpu")
    for texts in json.loads(Path(file).read_text(encoding="utf-8")).values():
        seconds = []
        for _ in range(3 if len(texts) > 1 else 20):
            start = time.perf_counter()
            model.encode(texts)
            seconds.append(time.perf_counter() - start)
        print(min(seconds))


if __name__ == "__main__":
    main()
