"""The front end for JavaMOP's language."""

from crv.spec.mop.model import MopSpec
from crv.spec.mop.reader import parse

__all__ = ["MopSpec", "parse"]
