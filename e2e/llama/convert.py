"""Downloads a Llama-shaped model and writes it as an 8-bit GGUF file, without PyTorch."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 of the weights)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def download_json(repository, name):
    return json.loads(Path(hf_hub_download(repository, name)).read_bytes())


def add_shape(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config, tokenizer):
    controls = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    tokens = [by_id[number] for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def interleave_halves(weights, head_size):
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    half = head_size // 2
    order = [row for first in range(half) for row in (first, first + half)]
    return weights[[start + row for start in range(0, len(weights), head_size) for row in order]]


def add_weights(writer, config, path):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(path, framework="numpy") as tensors:
        for source in sorted(tensors.keys()):
            name = names.get_name(source, try_suffixes=[".weight"])
            weights = tensors.get_tensor(source).astype(np.float32)
            if name.endswith((".attn_q.weight", ".attn_k.weight")):
                weights = interleave_halves(weights, head_size)
            if weights.ndim == 2:
                writer.add_tensor(
                    name, gguf.quantize(weights, QUANTISATION), raw_dtype=QUANTISATION
                )
            else:
                writer.add_tensor(name, weights)


def convert(repository, target):
    config = download_json(repository, "config.json")
    unfinished = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_name(repository)
    add_shape(writer, config)
    add_tokenizer(writer, config, download_json(repository, "tokenizer.json"))
    add_weights(writer, config, hf_hub_download(repository, "model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
