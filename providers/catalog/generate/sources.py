"""Writes the catalogue's two sources, and the vendors' lists of models, into the folder that holds the wheels."""
import ast
import dataclasses
import datetime
import decimal
import json
import sys
import zipfile
from pathlib import Path

from genai_prices.data import providers

work = Path(sys.argv[1])


def read(package, path):
    return zipfile.ZipFile(next(work.glob(f"{package}-*.whl"))).read(path)


def published(value):
    """Returns a value of genai-prices in the form of the JSON that the project publishes."""
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    names = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else vars(value)
    return {name.rstrip("_"): getattr(value, name) for name in names if getattr(value, name) is not None}


def literals(source):
    """Returns the strings in a module's Literal types."""
    types = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Subscript) and getattr(node.value, "id", "") == "Literal"]
    return sorted({item.value for node in types for item in ast.walk(node.slice) if isinstance(item, ast.Constant)})


(work / "litellm.json").write_bytes(read("litellm", "litellm/model_prices_and_context_window_backup.json"))
(work / "genai-prices.json").write_text(json.dumps([{"id": p.id, "models": p.models} for p in providers], default=published))

lines = ["# The models that the vendors' Python SDKs list. Written by go generate."]
for vendor, package, path in [
    ("anthropic", "anthropic", "anthropic/types/model.py"),
    ("openai", "openai", "openai/types/shared/chat_model.py"),
    ("gemini", "google_genai", "google/genai/_gaos/types/interactions/model.py"),
]:
    models = literals(read(package, path))
    if not models:
        sys.exit(f"{path} no longer lists any models")
    lines += [f"{vendor}/{model}" for model in models]
(work / "sdk-models.txt").write_text("\n".join(lines) + "\n")
