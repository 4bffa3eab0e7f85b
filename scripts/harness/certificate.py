"""A certificate for localhost that signs itself."""

from pathlib import Path

from .session import output_of


def make_certificate(folder: Path) -> Path:
    """One file, with the key too."""
    folder.mkdir()
    both = folder / "default.pem"
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "-")
    both.write_text(output_of("openssl", "req", "-x509", "-subj", "/CN=localhost", *key))
    return both
