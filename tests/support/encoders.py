"""Tiny encoders with random weights, so that no test downloads one."""

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from tests.support.corpora import WORDS

FAMILIES = ("bert", "roberta", "distilbert")
POSITIONS = 96
SPECIAL_IDS = {"pad": 0, "cls": 2, "bos": 2, "sep": 3, "eos": 3}


def build_encoder(folder, family, layers=1):
    """Write a tiny masked language model of this family, and its tokenizer, into the folder."""
    torch.manual_seed(0)
    size = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 2, "intermediate_size": 64}
    if family == "roberta":
        pieces = ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        pieces.train_from_iterator([f" {word}" for word in WORDS] * 2, vocab_size=700, special_tokens=special)
        folder.mkdir(parents=True, exist_ok=True)
        pieces.save_model(str(folder))
        tokenizer = transformers.RobertaTokenizer.from_pretrained(folder)
        config = transformers.RobertaConfig(max_position_embeddings=POSITIONS + 2, type_vocab_size=1, **size)
    else:
        letters = list("abcdefghijklmnopqrstuvwxyz0123456789")
        tokens = [
            "[PAD]",
            "[UNK]",
            "[CLS]",
            "[SEP]",
            "[MASK]",
            *".,[]",
            *letters,
            *(f"##{c}" for c in letters),
        ]
        vocabulary = dict.fromkeys([*tokens, *(word.lower() for word in WORDS)])
        tokenizer = transformers.BertTokenizer(vocab={token: n for n, token in enumerate(vocabulary)})
        config = transformers.BertConfig(max_position_embeddings=POSITIONS, **size)
        if family == "distilbert":
            config = transformers.DistilBertConfig(
                max_position_embeddings=POSITIONS, dim=32, n_layers=layers, n_heads=2, hidden_dim=64
            )
        elif family == "mpnet":
            config = transformers.MPNetConfig(max_position_embeddings=POSITIONS + 2, **size)
        elif family == "modernbert":
            special = {f"{name}_token_id": n for name, n in SPECIAL_IDS.items()}
            config = transformers.ModernBertConfig(max_position_embeddings=POSITIONS, **size, **special)
    # Wider than the usual 0.02, at which so small a network is slow to start learning.
    config.update({"vocab_size": len(tokenizer), "initializer_range": 0.15})
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
