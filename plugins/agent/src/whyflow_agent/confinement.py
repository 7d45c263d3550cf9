"""Keeping the requests of the SDKs to an account."""

from __future__ import annotations

import asyncio
import ssl

import httpx2

import whyflow


class AccountTransport(httpx2.AsyncHTTPTransport):
    """It connects to the very address that it has checked, and through no proxy."""

    def __init__(self, account: whyflow.Account, verify: ssl.SSLContext | bool = True) -> None:
        super().__init__(verify=verify)
        self._account = account

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, host = request.url, request.url.raw_host.decode()
        port = url.port or (443 if url.scheme == "https" else 80)
        try:
            *others, last = await asyncio.to_thread(self._account.addresses, host, port)
        except OSError as error:
            raise httpx2.ConnectError(str(error), request=request) from error
        for address in others:
            try:
                return await self._send_to(address, request)
            except httpx2.ConnectError:
                continue
        return await self._send_to(last, request)

    async def _send_to(self, address: str, request: httpx2.Request) -> httpx2.Response:
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        return await super().handle_async_request(pinned)


def refusal_in(error: BaseException | None) -> whyflow.Failure | None:
    """The engine's own failure, which the SDKs wrap in theirs."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(refusal_in, error.exceptions)), None)
    if error is None or isinstance(error, whyflow.Failure):
        return error
    return refusal_in(error.__cause__)
