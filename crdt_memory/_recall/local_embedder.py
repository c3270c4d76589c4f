"""`embedder="local"`: a sentence model run by ONNX Runtime, with no torch and no service."""

from __future__ import annotations

import json
import math
import os
import threading
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crdt_memory._errors import Invalid, NotFound

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENS_MAX = 256  # What the default model was trained on. A longer text is read in windows.

# The 8-bit file comes first: a quarter of the download, and it recalls as well.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = ("tokenizer.json",)


class LocalEmbedder:
    """Mean-pooled vectors from a folder or a Hugging Face repository, loaded on first use."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model = model
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    def __call__(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        with self._lock:
            self._loaded = self._loaded or _load(self.model)
        # One at a time: a quantised model scales by its whole batch, so a text's vector would
        # depend on which texts, and whose, were embedded beside it.
        return [_embed(*self._loaded, text) for text in texts]


def _embed(tokenizer: Any, session: Any, text: str) -> NDArray[np.float32]:
    """The mean over all of a text's tokens, however many windows they take."""
    import numpy as np

    pooled = []
    for window in _windows(tokenizer, text.encode(errors="replace").decode()):
        ids = np.array([window], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        output = session.run(None, {slot.name: inputs[slot.name] for slot in session.get_inputs()})
        vectors = output[0][0]
        pooled.append(vectors.mean(axis=0) if vectors.ndim == 2 else vectors)
    mean: NDArray[np.float32] = np.mean(pooled, axis=0)
    return mean


def _windows(tokenizer: Any, text: str) -> list[list[int]]:
    """The text's tokens in runs of one length, each between the model's special tokens."""
    framed = list(tokenizer.encode(text).ids)
    if len(framed) <= TOKENS_MAX:
        return [framed]
    bare = list(tokenizer.encode(text, add_special_tokens=False).ids)
    specials = len(framed) - len(bare)
    lead = next(at for at in range(specials + 1) if framed[at : at + len(bare)] == bare)
    head, tail = framed[:lead], framed[lead + len(bare) :]
    size = math.ceil(len(bare) / math.ceil(len(bare) / (TOKENS_MAX - specials)))
    return [[*head, *bare[at : at + size], *tail] for at in range(0, len(bare), size)]


def _load(model: str) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime, tokenizers = _needed("onnxruntime"), _needed("tokenizers")
    tokenizer_path, weights_path = _find(model, _TOKENIZER), _find(model, _WEIGHTS)
    options = onnxruntime.SessionOptions()
    # Idle threads would otherwise spin between texts, on cores that the agent needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        settings = json.loads(Path(tokenizer_path).read_bytes())
        settings |= {"padding": None, "truncation": None}
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
        session = onnxruntime.InferenceSession(weights_path, options, ["CPUExecutionProvider"])
    except Exception as error:  # Both libraries raise bare `Exception` subclasses.
        raise Invalid(
            f"The model {model!r} cannot be loaded: {error}\n"
            "hint: it must be a sentence model exported to ONNX, with its tokenizer.json."
        ) from None
    # From tokenizers 1.0, only a compiled one encodes. Before it, there is no such step.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer, session


def _needed(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise Invalid(
            f"The local embedder needs {error.name or module}, which is not installed.\n"
            "hint: run `pip install 'crdt-memory[embed]' onnxruntime`."
        ) from None


def _find(model: str, names: Sequence[str]) -> str:
    """The path of the first of these files that the model has. Downloads only if none is cached."""
    folder = Path(model).expanduser()
    if folder.is_dir() or folder.is_absolute() or model.startswith("."):
        for name in names:
            if (folder / name).is_file():
                return str(folder / name)
        raise NotFound(
            f"The folder {model!r} has no {' or '.join(names)}.\n"
            "hint: name a folder that holds an ONNX sentence model and its tokenizer.json."
        )
    return _download(model, names)


def _download(model: str, names: Sequence[str]) -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    repository, _, revision = model.partition("@")
    revision = revision or (DEFAULT_REVISION if repository == DEFAULT_MODEL else "main")
    fetch = partial(_needed("huggingface_hub").hf_hub_download, repository, revision=revision)
    reasons = []
    for cached_only in (True, False):
        for name in names:
            try:
                return str(fetch(name, local_files_only=cached_only))
            except Exception as error:  # The hub, its HTTP client and the disk each have their own.
                reasons.append(str(error).partition("\n")[0])
    raise NotFound(
        f"The model {model!r} could not be fetched: {reasons[len(names)]}\n"
        'hint: without a network, copy it to a folder and use embedder="local:/that/folder".'
    )
