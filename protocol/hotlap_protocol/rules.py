"""What a problem forbids, as far as a submission's files show it."""

from hotlap_protocol.bundle import Bundle
from hotlap_protocol.languages import detect_languages
from hotlap_protocol.problem import Manifest

_HOST_CODE_OF_CUDA = {"c", "c++"}


def language_refusal(manifest: Manifest, submission: Bundle) -> str | None:
    """Why the problem does not take a submission in these languages, or None if it does."""
    if not manifest.languages:
        return None
    used, allowed = set(detect_languages(submission)), set(manifest.languages)
    if "cuda" in used & allowed:
        allowed |= _HOST_CODE_OF_CUDA
    if forbidden := sorted(used - allowed):
        return (
            f"{manifest.slug} allows only {', '.join(manifest.languages)}, "
            f"and this submission uses {', '.join(forbidden)}."
        )
    return None
