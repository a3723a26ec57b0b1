"""Turns the published weights of Granite 4.0 350M into an 8-bit GGUF file, without PyTorch."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

WEIGHTS_FILE = "model.safetensors"
SOURCE_FILES = ("config.json", "tokenizer.json", "chat_template.jinja", WEIGHTS_FILE)

_EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0
_ROWS_AT_ONCE = 4096

# numpy has no bfloat16, so weights stay raw 16-bit words until they are written.
Words = NDArray[np.uint16]


def convert_granite(sources: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    config = json.loads((sources / "config.json").read_bytes())
    with closing(gguf.GGUFWriter(target, "granite")) as writer:
        _add_architecture(writer, config)
        _add_tokenizer(writer, config, json.loads((sources / "tokenizer.json").read_bytes()))
        writer.add_chat_template((sources / "chat_template.jinja").read_text("utf-8"))
        tensors = list(_tensors(_open_weights(sources / WEIGHTS_FILE), config))
        done, total = 0, sum(words.size for _, words in tensors)
        for name, words in tensors:
            _add_tensor(writer, f"{name}.weight", words)
            done += words.size
            progress(done, total)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        is_control = added["special"] or added["content"].startswith("<|")
        tokens[added["id"]] = (added["content"], gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED)
    in_order = [tokens[number] for number in range(config["vocab_size"])]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list([text for text, _ in in_order])
    writer.add_token_types([int(kind) for _, kind in in_order])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_bool("tokenizer.ggml.clean_spaces", False)


def _open_weights(path: Path) -> Callable[[str], Words]:
    """A safetensors file is the length of a JSON index, the index, and then the tensors."""
    content = np.memmap(path, mode="r")
    index_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    index = json.loads(content[8:index_end].tobytes())

    def weight(name: str) -> Words:
        entry = index[f"model.{name}.weight"]
        start, end = entry["data_offsets"]
        return np.asarray(content[index_end + start : index_end + end]).view("<u2").reshape(entry["shape"])

    return weight


def _tensors(weight: Callable[[str], Words], config: dict[str, Any]) -> Iterator[tuple[str, Words]]:
    head_size = _head_size(config)
    yield "token_embd", weight("embed_tokens")
    yield "output_norm", weight("norm")
    for number in range(config["num_hidden_layers"]):
        layer, block = f"layers.{number}", f"blk.{number}"
        gate, up = np.split(weight(f"{layer}.shared_mlp.input_linear"), 2)
        yield f"{block}.attn_norm", weight(f"{layer}.input_layernorm")
        yield f"{block}.attn_q", _interleave_halves(weight(f"{layer}.self_attn.q_proj"), head_size)
        yield f"{block}.attn_k", _interleave_halves(weight(f"{layer}.self_attn.k_proj"), head_size)
        yield f"{block}.attn_v", weight(f"{layer}.self_attn.v_proj")
        yield f"{block}.attn_output", weight(f"{layer}.self_attn.o_proj")
        yield f"{block}.ffn_norm", weight(f"{layer}.post_attention_layernorm")
        yield f"{block}.ffn_gate", gate
        yield f"{block}.ffn_up", up
        yield f"{block}.ffn_down", weight(f"{layer}.shared_mlp.output_linear")


def _interleave_halves(words: Words, head_size: int) -> Words:
    """llama.cpp rotates neighbouring rows, while the checkpoint stores each head as two halves."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    return words.reshape(-1, head_size, words.shape[1])[:, order].reshape(words.shape)


def _as_floats(words: Words) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    return (words.astype(np.uint32) << 16).view(np.float32)


def _add_tensor(writer: gguf.GGUFWriter, name: str, words: Words) -> None:
    if words.ndim == 1:
        writer.add_tensor(name, _as_floats(words))
        return
    slices = (words[row : row + _ROWS_AT_ONCE] for row in range(0, len(words), _ROWS_AT_ONCE))
    quantized = np.concatenate([gguf.quantize(_as_floats(part), _EIGHT_BIT) for part in slices])
    writer.add_tensor(name, quantized, raw_dtype=_EIGHT_BIT)
