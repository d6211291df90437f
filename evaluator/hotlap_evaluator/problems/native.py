"""Hotlap's own problem folders."""

from hotlap_protocol.folders import MANIFEST, MANIFESTS
from hotlap_protocol.folders import read_folder as read

__all__ = ["MANIFEST", "MANIFESTS", "read"]
