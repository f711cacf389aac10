"""Encrypts what the ledger must keep but nobody may read there: passwords, secrets and URLs."""

import base64
import hmac

from cryptography.fernet import Fernet


class Vault:
    def __init__(self, secret_key: str) -> None:
        self._secret = secret_key.encode()
        self._fernet = Fernet(base64.urlsafe_b64encode(self.digest("encryption")))

    def seal(self, text: str) -> bytes:
        return self._fernet.encrypt(text.encode())

    def open(self, sealed: bytes) -> str:
        return self._fernet.decrypt(sealed).decode()

    def digest(self, purpose: str, text: str = "") -> bytes:
        """A keyed hash, so that a password in `text` cannot be guessed from a database dump."""
        return hmac.digest(self._secret, f"{purpose}\0{text}".encode(), "sha256")
