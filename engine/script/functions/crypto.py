"""Encoding and cryptography"""

from __future__ import annotations

import base64
import hashlib
import struct
from typing import TYPE_CHECKING

from engine.errors import ScriptError
from engine.script.host import Host
from engine.script.signature import script_function
from engine.script.values import from_hex, to_bool

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

_LINE_LENGTH = 64
_BLOCK_BITS = 128
_DEFAULT_SALT = "00FFAE01"
_MOST_ITERATIONS = 5_000_000


@script_function("Base64Encode")
def base64_encode(host: Host, data: bytes) -> str:
    """Base64 of binary data or of text, in lines of 64 characters.

    For one line, as a header needs, set `$jitterbit.base64.encoded.string.no.wrap` to true.

    Base64Encode("user:pass")  // "dXNlcjpwYXNz"
    """
    encoded = base64.b64encode(data).decode()
    if to_bool(host.globals.get("jitterbit.base64.encoded.string.no.wrap")):
        return encoded
    return "\n".join(encoded[start : start + _LINE_LENGTH] for start in range(0, len(encoded), _LINE_LENGTH))


@script_function("Base64Decode")
def base64_decode(text: str) -> bytes:
    """**Binary** data from Base64. White space, missing padding and the URL-safe alphabet are accepted.

    String(Base64Decode("dXNlcjpwYXNz"))  // "user:pass"
    """
    digits = "".join(text.split()).rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars="-_", validate=True)
    except ValueError:
        raise ScriptError("the text is not Base64; check that it is whole, and holds nothing else") from None


@script_function("MD5")
def md5(data: bytes) -> str:
    """The MD5 digest in lower-case hex. Text is hashed as UTF-8.

    MD5("abc")  // "900150983cd24fb0d6963f7d28e17f72"
    """
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


@script_function("MD5AsTwoNumbers")
def md5_as_two_numbers(data: bytes) -> list[int]:
    """The halves of the MD5 digest as signed 64-bit numbers, most significant byte first.

    Format("%x", MD5AsTwoNumbers("abc")[0])  // "900150983cd24fb0"
    """
    return list(struct.unpack(">qq", hashlib.md5(data, usedforsecurity=False).digest()))


@script_function("SHA256")
def sha256(data: bytes) -> str:
    """The SHA-256 digest in lower-case hex. Text is hashed as UTF-8.

    Left(SHA256("abc"), 16)  // "ba7816bf8f01cfea"
    """
    return hashlib.sha256(data).hexdigest()


def _cipher(passphrase: bytes, salt_hex: str, key_bits: int, iterations: int) -> Cipher[modes.CBC]:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    if key_bits not in (128, 192, 256):
        raise ScriptError(f"the key length is {key_bits}; use 128, 192 or 256")
    if not 1 <= iterations <= _MOST_ITERATIONS:
        raise ScriptError(f"the number of iterations is {iterations}; use 1 to {_MOST_ITERATIONS:,}")
    derived = hashlib.pbkdf2_hmac("sha1", passphrase, from_hex(salt_hex), iterations, (key_bits + _BLOCK_BITS) // 8)
    return Cipher(algorithms.AES(derived[: key_bits // 8]), modes.CBC(derived[key_bits // 8 :]))


@script_function("AESEncryption")
def aes_encryption(
    text: bytes, passphrase: bytes, salt_hex: str = _DEFAULT_SALT, key_bits: int = 256, iterations: int = 1
) -> str:
    """Encrypts with AES-CBC, and gives Base64. The key and the IV come from PBKDF2-HMAC-SHA1.

    The defaults are a salt of `00FFAE01`, 256 bits and 1 iteration. Equal input gives equal output, and nothing
    detects tampering. For real secrets, give a new salt each time and many iterations.

    Length(AESEncryption("pin 1234", "open sesame"))  // 24
    """
    from cryptography.hazmat.primitives.padding import PKCS7

    padder, encryptor = PKCS7(_BLOCK_BITS).padder(), _cipher(passphrase, salt_hex, key_bits, iterations).encryptor()
    return base64.b64encode(encryptor.update(padder.update(text) + padder.finalize()) + encryptor.finalize()).decode()


@script_function("AESDecryption")
def aes_decryption(
    encrypted: str, passphrase: bytes, salt_hex: str = _DEFAULT_SALT, key_bits: int = 256, iterations: int = 1
) -> str:
    """Undoes `AESEncryption`, given the same settings.

    AESDecryption(AESEncryption("pin 1234", "key", "a1b2", 128, 1000), "key", "a1b2", 128, 1000)  // "pin 1234"
    """
    from cryptography.hazmat.primitives.padding import PKCS7

    unpadder, decryptor = PKCS7(_BLOCK_BITS).unpadder(), _cipher(passphrase, salt_hex, key_bits, iterations).decryptor()
    try:
        padded = decryptor.update(base64_decode.run(encrypted)) + decryptor.finalize()
        return (unpadder.update(padded) + unpadder.finalize()).decode()
    except ValueError:
        raise ScriptError("the text cannot be decrypted; check the passphrase and the other settings") from None
