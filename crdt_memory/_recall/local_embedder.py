"""`embedder="local"`: a sentence model run by ONNX Runtime, with no torch and no service."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crdt_memory._errors import Invalid, NotFound

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENS_MAX = 256  # What the default model was trained on; a passage is about this long.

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
    import numpy as np

    ids = np.array([tokenizer.encode(text.encode(errors="replace").decode()).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    output = session.run(None, {slot.name: inputs[slot.name] for slot in session.get_inputs()})
    vectors = output[0][0]
    pooled: NDArray[np.float32] = vectors.mean(axis=0) if vectors.ndim == 2 else vectors
    return pooled


def _load(model: str) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
        import tokenizers
    except ImportError as error:
        raise Invalid(
            f"The local embedder needs {error.name}, which is not installed.\n"
            "hint: run `pip install 'crdt-memory[embed]' onnxruntime`."
        ) from None
    tokenizer_path, weights_path = _find(model, _TOKENIZER), _find(model, _WEIGHTS)
    options = onnxruntime.SessionOptions()
    # Idle threads would otherwise spin between texts, on cores that the agent needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(tokenizer_path)
        session = onnxruntime.InferenceSession(weights_path, options, ["CPUExecutionProvider"])
    except Exception as error:  # Both libraries raise bare `Exception` subclasses.
        raise Invalid(
            f"The model {model!r} cannot be loaded: {error}\n"
            "hint: it must be a sentence model exported to ONNX, with its tokenizer.json."
        ) from None
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(TOKENS_MAX)
    return tokenizer.compile(), session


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


def _download(repository: str, names: Sequence[str]) -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    reasons = []
    for cached_only in (True, False):
        for name in names:
            try:
                return str(hf_hub_download(repository, name, local_files_only=cached_only))
            except Exception as error:  # The hub, its HTTP client and the disk each have their own.
                reasons.append(str(error).partition("\n")[0])
    raise NotFound(
        f"The model {repository!r} could not be fetched: {reasons[len(names)]}\n"
        'hint: without a network, copy it to a folder and use embedder="local:/that/folder".'
    )
