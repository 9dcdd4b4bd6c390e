"""Writes what transformers and sentence-transformers give for some texts, for text.R.

The published models do not have every head and pooling, so small random ones are saved too.
"""

import json
import sys
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

PUBLISHED_ENCODERS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "google-bert/bert-base-cased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
]
PUBLISHED_CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = [
    "A cat sits outside.",
    "Shares fell.",
    "",
    "  Spaces around it \n",
    "Ça coûte 3,50 € à Zürich. 東京 👍🏽",
    "A [MASK] or a <mask>, then [PAD] and <pad> in the middle.",
    "The film is not as bad as they say, though I would not sit through it again.",
    " ".join(topics["class"].split()[:40]),
    " ".join(topics["specialnames"].split()[:700]),
]


def embeddings(name: str) -> dict[str, Any]:
    model = SentenceTransformer(name, device="cpu")
    return {"kind": "features", "values": model.encode(TEXTS, batch_size=1).tolist()}


def scores(name: str) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    batches = [tokenizer(text, truncation=True, return_tensors="pt") for text in TEXTS]
    return {"kind": "scores", "values": [model(**batch).logits[0].tolist() for batch in batches]}


def save_small(folder: Path, like: str, has_head: bool, **settings: object) -> str:
    """A random model with the tokeniser of `like`."""
    config = transformers.AutoConfig.from_pretrained(
        like, hidden_size=24, intermediate_size=40, num_hidden_layers=2, **settings
    )
    kind = transformers.AutoModelForSequenceClassification if has_head else transformers.AutoModel
    model = kind.from_config(config)
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter) * 0.2)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(like).save_pretrained(folder)
    return str(folder)


def save_pooled(folder: Path, encoder: str) -> str:
    """A sentence-transformers model with every setting that is implemented."""
    steps = [
        modules.Transformer(encoder, max_seq_length=20),
        modules.Pooling(24, pooling_mode=("max", "cls", "mean_sqrt_len_tokens")),
        modules.Dense(72, 10),
        modules.Normalize(),
    ]
    model = SentenceTransformer(modules=steps, prompts={"q": "Query: "}, default_prompt_name="q")
    model.save(str(folder), create_model_card=False)
    # As published models have it. The library itself no longer writes this setting.
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}', encoding="utf-8")
    return str(folder)


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    bert, roberta = "google-bert/bert-base-cased", "FacebookAI/roberta-base"
    classifiers = [
        PUBLISHED_CLASSIFIER,
        save_small(folder / "bert-head", bert, has_head=True, num_labels=3, hidden_act="relu"),
        save_small(folder / "roberta-head", roberta, has_head=True, num_labels=1),
    ]
    small = save_small(folder / "roberta-small", roberta, has_head=False)
    encoders = [*PUBLISHED_ENCODERS, save_pooled(folder / "roberta-pooled", small)]
    models = {name: scores(name) for name in classifiers}
    models |= {name: embeddings(name) for name in encoders}
    answers = {"texts": TEXTS, "models": models}
    (folder / "text.json").write_text(json.dumps(answers), encoding="utf-8")


if __name__ == "__main__":
    main()
