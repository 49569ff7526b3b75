"""Reading back the JSON files that crv writes."""

import json
from pathlib import Path
from typing import TypeVar, cast

import msgspec

from crv.model import CrvError
from crv.model.files import read_text

Form = TypeVar("Form")


def read_versioned(path: str, noun: str, form: type[Form], version: int) -> Form:
    """The file's contents as they are, once they are known to have the form."""
    try:
        document = json.loads(read_text(Path(path), noun))
    except json.JSONDecodeError as error:
        message = f"the {noun} is not JSON: {error.msg}"
        raise CrvError(message, path, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise CrvError(f"this is no {noun} of crv", path) from None
    found = document.get("version") if isinstance(document, dict) else None
    if isinstance(found, int) and found > version:
        message = f"the {noun} has version {found}, and this crv reads up to {version}; upgrade crv"
        raise CrvError(message, path)
    try:
        msgspec.convert(document, form)
    except msgspec.ValidationError as error:
        raise CrvError(f"this is no {noun} of crv: {error}", path) from None
    return cast(Form, document)
