"""Runs `sessift judge` against a real llama.cpp server on loopback, with SmolLM2-135M-Instruct.

It shows that the protocol works, and nothing of a judge's quality: a model this small is no judge.
It is not part of CI. It needs `llama-server`, such as conda-forge's, and downloads the model from Hugging Face:

    micromamba create -p llama -c conda-forge llama.cpp
    pip install gguf huggingface_hub ml_dtypes safetensors
    python interop/real_judge.py PATH-TO-SESSIFT llama/bin/llama-server
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  It gives numpy the type bfloat16.
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES = Path(__file__).resolve().parent.parent / "data-samples"
WINDOW = 2048


def fetched(name):
    return json.loads(Path(hf_hub_download(MODEL, name)).read_text())


def convert(path):
    """Writes the model in llama.cpp's format. conda-forge's package has no converter."""
    config, tokenizer = fetched("config.json"), fetched("tokenizer.json")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    kinds = [gguf.TokenType.NORMAL, gguf.TokenType.CONTROL]
    writer.add_token_types([kinds[number in special] for number in range(len(vocabulary))])
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(fetched("tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):
            # transformers rotates each head's two halves, and llama.cpp its neighbouring pairs.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[-1]).swapaxes(1, 2).reshape(tensor.shape)
        precision = np.float32 if tensor.ndim == 1 else np.float16
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.astype(precision))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main(sessift, llama_server, folder):
    convert(folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = ["--model", folder / "model.gguf", "--host", "127.0.0.1", "--port", port, "--ctx-size", WINDOW]
    server = subprocess.Popen([llama_server, *map(str, flags), "--parallel", "1"], stderr=subprocess.DEVNULL)

    def judge(source, *flags):
        asking = ["--model", "smollm2", "--endpoint", f"http://127.0.0.1:{port}", "--answer-tokens", "400"]
        command = [sessift, "judge", source, *asking, "--out", folder / "judged.jsonl", "--format", "json", *flags]
        return json.loads(subprocess.run(command, env={}, check=True, stdout=subprocess.PIPE).stdout)

    try:
        time.sleep(3)
        rubrics = ["--rubric", "false-success", "--rubric", "kind-of-work", "--context-tokens", str(WINDOW)]
        first, again = (judge(SAMPLES / "runs", *rubrics, "--sample", "5") for _ in range(2))
        print(json.dumps(first["questions"], indent=2))
        assert first["replies"] == first["requests"] > 0 and again["replies"] == 0
        assert all(question["answers"] for question in first["questions"])

        messages = [{"role": "user", "content": " ".join(map(str, range(3000)))}]
        (folder / "long.jsonl").write_text(json.dumps({"messages": messages}))
        too_long = judge(folder / "long.jsonl", "--question", "counts=Does the user count?")
        assert too_long["questions"][0]["nulls"] == {"prompt_too_long": 1}
    finally:
        server.terminate()
    print("The protocol works.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:], Path(scratch))
