"""Authentication: the password and the TLS certificates that `[mqtt]` points to."""

import os
import ssl
from pathlib import Path

from softsensor.config.daemon import MqttConfig
from softsensor.errors import UserError


def check_credentials(config: MqttConfig) -> None:
    """They are read again for each connection, so that they can be renewed; a mistake should show at the start."""
    read_password(config)
    if config.tls:
        tls_context(config)


def read_password(config: MqttConfig) -> str | None:
    if config.password_env:
        if config.password_env not in os.environ:
            # The name is not repeated, in case the password itself was written there.
            raise UserError("mqtt.password_env names an environment variable that is not set: set it")
        return os.environ[config.password_env]
    if config.password_file:
        try:
            return Path(config.password_file).read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise UserError(f"cannot read mqtt.password_file {config.password_file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UserError(f"mqtt.password_file {config.password_file} is not UTF-8 text") from None
    return None


def tls_context(config: MqttConfig) -> ssl.SSLContext:
    """Verifies the broker's chain and host name. No setting turns that off."""
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise UserError(f"cannot load mqtt.ca_file {config.ca_file} as PEM certificates: {error}") from error
    if config.cert_file:
        try:
            # Without a password, OpenSSL would prompt for an encrypted key's and hang the service.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            raise UserError(
                f"cannot load mqtt.cert_file {config.cert_file} with its key: "
                f"both must be readable PEM files that match, the key not encrypted ({error})"
            ) from error
    return context


def explain_tls_failure(detail: str) -> str:
    if "ALERT" in detail and ("CERTIFICATE" in detail or "UNKNOWN_CA" in detail):
        return f"the broker refused our client certificate, or wants one: check cert_file and key_file ({detail})"
    return f"TLS failed: does that port speak TLS, and does it want a client certificate? ({detail})"
