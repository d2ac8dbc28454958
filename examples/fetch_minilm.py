"""Downloads MiniLM and tokenises a sentence. Writes model.onnx and sentence.npz into a folder."""

import argparse
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sentence")
    args = parser.parse_args()
    try:
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    except Exception as error:  # the hub's client passes on its transport's many kinds
        sys.exit(f"cannot download {REPOSITORY}: {error}")
    tokenizer.no_padding()
    encoding = tokenizer.encode(args.sentence)
    print("Tokens:", " ".join(encoding.tokens))

    link = args.folder / "model.onnx"
    link.unlink(missing_ok=True)
    link.symlink_to(model)
    np.savez(
        args.folder / "sentence.npz",
        input_ids=np.array([encoding.ids], np.int64),
        attention_mask=np.array([encoding.attention_mask], np.int64),
        token_type_ids=np.array([encoding.type_ids], np.int64),
    )


if __name__ == "__main__":
    main()
