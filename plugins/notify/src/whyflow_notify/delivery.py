"""One message through Apprise."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import apprise
from apprise.attachment.file import AttachFile

import whyflow
from whyflow_notify import plain_text
from whyflow_notify.confinement import watching
from whyflow_notify.verdicts import listening, verdict


def deliver(
    url: str, message: whyflow.Message, timeout: float, bounds: whyflow.Account | None = None
) -> None:
    """Raises `Failure` unless the service took the whole message."""
    copies = [each.copy() for each in message.attachments]
    with listening() as account, watching(bounds) as watch:
        service = _service(url, timeout)
        name = type(service).__module__.removeprefix("apprise.plugins.").partition(".")[0]
        if watch:
            watch.check_service(name)
            watch.readable += [each.resolve() for each in copies]
        title, body = plain_text.title_for(name, message.title), plain_text.body_for(name, message.body)
        if not body.strip():
            # Apprise sends nothing without a body.
            body = plain_text.body_for(name, message.title)
        attach = _attachments(service, name, message, copies)
        account.clear()
        sent = service.notify(
            body=body,
            title=title,
            notify_type=message.tone,
            attach=attach,
            body_format=apprise.NotifyFormat.TEXT,
        )
    if not sent:
        failure = verdict(account, url)
        raise watch.refusal if watch and watch.refusal and failure.sent is False else failure


def _service(url: str, timeout: float) -> Any:
    """A new one for each message, since they keep state and aren't safe for threads."""
    asset = apprise.AppriseAsset(interpret_emojis=False, storage_mode="memory")
    asset.app_id = asset.app_desc = "whyflow"
    # Its icons would be fetched from a third party by whoever reads the message.
    asset.image_url_mask = asset.image_url_logo = ""
    service: Any = apprise.Apprise.instantiate(url, asset=asset)
    if service is None:
        fix = "Write one address, such as mailtos://USER:PASSWORD@HOST?to=ADDRESS or jsons://HOST/PATH."
        raise _unusable("The connection's url is not an address that Apprise can use.", fix)
    if "rto=" not in url and "cto=" not in url:
        service.socket_connect_timeout = service.socket_read_timeout = timeout
    # A redirected POST becomes a GET without the message, whose 200 would pass for a delivery.
    service.redirects = False
    return service


def _attachments(
    service: Any, name: str, message: whyflow.Message, copies: list[Path]
) -> apprise.AppriseAttachment | None:
    if not message.attachments:
        return None
    if not service.attachment_support or (name == "slack" and service.mode != "bot"):
        fix = "Leave attach out, or use another connection."
        raise _unusable(f"This {service.service_name} address can't take attachments.", fix)
    files = apprise.AppriseAttachment()
    for each, copy in zip(message.attachments, copies, strict=True):
        file = AttachFile(str(copy), name=each.name)  # type: ignore[no-untyped-call]
        if each.size > file.max_file_size:
            raise _unusable(
                f"{each.name} is larger than {whyflow.size_text(file.max_file_size)}.", "Send a link."
            )
        files.add(file)
    return files


def _unusable(message: str, fix: str) -> whyflow.Failure:
    return whyflow.Failure("notifier_unusable", message, fix=fix, sent=False, retry="never")
