"""llama.cpp with a Llama-style checkpoint in Q8_0, through its C interface.

llama-cpp-python compiles it for this processor. Packaged builds may lack even AVX2, and would lose
unfairly. It is given ids and returns ids: tokenizing is timed on our side only.
"""

import functools
import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_cpp
import numpy

import race

CONVERTED = Path("build/bench/llama.cpp")
CONTEXT_PER_PROMPT = 256

Ids = list[list[int]]


def describe(writer: Any, checkpoint: Path, config: dict[str, Any]) -> None:
    import gguf

    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary = json.loads((checkpoint / "tokenizer.json").read_text())["model"]["vocab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)


def convert(checkpoint: Path) -> Path:
    import gguf
    from safetensors.torch import load_file

    path = CONVERTED / f"{checkpoint.name}.gguf"
    if path.exists():
        return path
    CONVERTED.mkdir(parents=True, exist_ok=True)
    config = json.loads((checkpoint / "config.json").read_text())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    q8 = gguf.GGMLQuantizationType.Q8_0
    writer = gguf.GGUFWriter(path, "llama")
    describe(writer, checkpoint, config)
    for name, tensor in load_file(checkpoint / "model.safetensors").items():
        values = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:  # it rotates neighbours, not halves
            values = values.reshape(-1, 2, half_head, values.shape[1]).swapaxes(1, 2)
            values = values.reshape(tensor.shape)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if values.ndim == 2:
            writer.add_tensor(renamed, gguf.quantize(values, q8), raw_dtype=q8)
        else:
            writer.add_tensor(renamed, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@llama_cpp.llama_log_callback
def say_nothing(*_: object) -> None:
    pass


@functools.cache
def load(checkpoint: Path) -> Any:
    llama_cpp.llama_log_set(say_nothing, None)
    llama_cpp.llama_backend_init()
    defaults = llama_cpp.llama_model_default_params()
    return llama_cpp.llama_model_load_from_file(bytes(convert(checkpoint)), defaults)


class Context:
    def __init__(self, model: Any, threads: int, prompts: int, flash: bool, unified: bool) -> None:
        settings = llama_cpp.llama_context_default_params()
        settings.n_threads = settings.n_threads_batch = threads
        settings.n_seq_max = prompts
        settings.n_ctx = settings.n_batch = prompts * CONTEXT_PER_PROMPT
        settings.flash_attn_type = flash
        settings.kv_unified = unified
        self.context = llama_cpp.llama_init_from_model(model, settings)
        self.batch = llama_cpp.llama_batch_init(settings.n_batch, 0, 1)
        self.vocabulary = llama_cpp.llama_model_get_vocab(model)
        self.prompts = prompts

    def next_tokens(self, texts: dict[int, list[int]], whole: bool) -> list[int]:
        """Reads each sequence's last token, or all of them, and picks what follows."""
        batch = self.batch
        batch.n_tokens = 0
        for sequence, ids in texts.items():
            for position in range(0 if whole else len(ids) - 1, len(ids)):
                row = batch.n_tokens
                batch.token[row], batch.pos[row] = ids[position], position
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, sequence
                batch.logits[row] = position == len(ids) - 1
                batch.n_tokens += 1
        if llama_cpp.llama_decode(self.context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        shape = len(texts), llama_cpp.llama_vocab_n_tokens(self.vocabulary)
        logits = numpy.ctypeslib.as_array(llama_cpp.llama_get_logits(self.context), shape)
        return list(logits.argmax(1).tolist())

    def complete_batch(self, prompts: Ids, tokens: int) -> Ids:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), False)
        texts = [list(ids) for ids in prompts]
        live = dict(enumerate(texts))
        for step in range(tokens):
            chosen = self.next_tokens(live, step == 0) if live else []
            for sequence, token in zip(list(live), chosen, strict=True):
                if llama_cpp.llama_vocab_is_eog(self.vocabulary, token):
                    del live[sequence]
                else:
                    live[sequence].append(token)
        return [text[len(ids) :] for text, ids in zip(texts, prompts, strict=True)]

    def complete(self, prompts: Ids, tokens: int) -> Ids:
        batches = (prompts[i : i + self.prompts] for i in range(0, len(prompts), self.prompts))
        return [ids for batch in batches for ids in self.complete_batch(batch, tokens)]


def fastest(
    checkpoint: Path, prompts: Ids, tokens: int, threads: int, batch: int
) -> Callable[[], Ids]:
    """The work as a contestant, with the better choice of attention kernel and of cache layout."""
    choices = []
    for flash, unified in itertools.product(
        (True, False), (False, True) if batch > 1 else (False,)
    ):
        context = Context(load(checkpoint), threads, batch, flash, unified)
        context.complete(prompts[:1], 1)
        choices.append(functools.partial(context.complete, prompts, tokens))
    return min(choices, key=race.seconds_of)
