"""The torch modules. `models.registry` lists the architectures that use them."""

from .layers import Network

__all__ = ["Network"]
