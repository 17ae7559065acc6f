"""llama.cpp's server on loopback, with a Llama-style checkpoint in Q8_0."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROGRAM = "llama-server"
CONVERTED = Path("build/bench/llama.cpp")
CONTEXT_PER_PROMPT = 256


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


def is_ready(address: str) -> bool:
    try:
        return bool(urllib.request.urlopen(f"{address}/health").status == 200)
    except OSError:
        return False


@contextlib.contextmanager
def server(model: Path, threads: int, prompts: int, flash_attention: str) -> Iterator[str]:
    """Its address, while it runs with a slot for each prompt."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    settings = {"model": model, "host": "127.0.0.1", "port": port, "parallel": prompts}
    settings |= {"threads": threads, "threads-batch": threads, "flash-attn": flash_attention}
    settings |= {"ctx-size": prompts * CONTEXT_PER_PROMPT, "cache-ram": 0}
    command = [PROGRAM, *(part for k, v in settings.items() for part in (f"--{k}", str(v)))]
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_ready(address):
                if process.poll() is not None:
                    raise RuntimeError(f"{' '.join(command)} failed")
                time.sleep(0.2)
            yield address
        finally:
            process.terminate()


def complete(address: str, prompts: list[list[int]], tokens: int) -> list[str]:
    body = {"prompt": prompts, "n_predict": tokens, "cache_prompt": False, "temperature": 0}
    body |= {"samplers": ["top_k"], "top_k": 1, "response_fields": ["content"]}
    request = urllib.request.Request(
        f"{address}/completion", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    answers = json.load(urllib.request.urlopen(request))
    return [answer["content"] for answer in (answers if len(prompts) > 1 else [answers])]
