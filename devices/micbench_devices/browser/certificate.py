"""The certificate that lets a phone's browser open its microphone, made to iOS's rules.

The authority's key is thrown away after signing once. A phone that trusts it trusts this address and no more.
"""

import ipaddress
import os
import re
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

LIFETIME = timedelta(days=820)  # iOS refuses more than 825.
CLOCK_SLACK = timedelta(days=1)
RENEWAL_MARGIN = timedelta(days=7)


@dataclass(frozen=True)
class Certificate:
    server_path: Path  # The server's key and both certificates. Private.
    authority_path: Path  # What phones are given to trust.
    authority_der: bytes
    fingerprint: str  # The authority's SHA-256, as a phone shows it.


def certificate_for(host: str, folder: Path) -> Certificate:
    """The same one every time, until it nears its end."""
    stem = re.sub(r"[^\w.-]", "_", host)
    server_path, authority_path = folder / f"{stem}.pem", folder / f"{stem}.crt"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not server_path.exists() or _nearly_expired(server_path):
            descriptor, draft = tempfile.mkstemp(dir=folder)  # Readable by its owner alone.
            with os.fdopen(descriptor, "wb") as file:
                file.write(_issue(host))
            Path(draft).replace(server_path)
        authority = x509.load_pem_x509_certificates(server_path.read_bytes())[-1]
        authority_der = authority.public_bytes(Encoding.DER)
        authority_path.write_bytes(authority_der)
    fingerprint = authority.fingerprint(hashes.SHA256()).hex(" ").upper()
    return Certificate(server_path, authority_path, authority_der, fingerprint)


def _nearly_expired(path: Path) -> bool:
    end = x509.load_pem_x509_certificate(path.read_bytes()).not_valid_after_utc
    return end < datetime.now(UTC) + RENEWAL_MARGIN


def _issue(host: str) -> bytes:
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority_name = _name(f"micbench at {host}")
    start = datetime.now(UTC) - CLOCK_SLACK

    def draft(name: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        is_authority = key is authority_key
        usage = x509.KeyUsage(
            digital_signature=not is_authority,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key())
        return (
            x509.CertificateBuilder()
            .issuer_name(authority_name)
            .subject_name(name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(start)
            .not_valid_after(start + LIFETIME)
            .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
            .add_extension(signer, critical=False)
        )

    server = (
        draft(_name("micbench recorder"), server_key)
        .add_extension(x509.SubjectAlternativeName([_alternative_name(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    chain = (
        unsigned.sign(authority_key, hashes.SHA256())
        for unsigned in (server, draft(authority_name, authority_key))
    )
    private_key = server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private_key + b"".join(certificate.public_bytes(Encoding.PEM) for certificate in chain)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name[:64])])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
