"""HTTP to the endpoint. It is asynchronous inside, so that a cancel can end a wait on a silent server."""

import asyncio
import ipaddress
import json
import os
import re
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, closing, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import httpx2

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.models.errors import UnavailableError

KEY_VARIABLE = "SMOL_LSP_API_KEY"
TIMEOUT = httpx2.Timeout(15, connect=3)
_PATIENT_TIMEOUT = httpx2.Timeout(120, connect=3)
_STREAM_TYPES = ("text/event-stream", "application/x-ndjson")
_Result = TypeVar("_Result")


class RefusedError(UnavailableError):
    """The server understood the request, and will never take it."""


class AnswerFailedError(UnavailableError):
    """The server began this answer and could not finish it."""


class Connection:
    def __init__(self, url: str) -> None:
        self.base = re.sub(r"(/v1(/completions)?)?/*$", "", url)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UnavailableError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # A client that is given a transport reads no proxy variable.
        transport = httpx2.AsyncHTTPTransport() if _is_direct(urlsplit(url).hostname or "") else None
        try:
            self._http = httpx2.AsyncClient(base_url=self.base, headers=headers, timeout=TIMEOUT, transport=transport)
        except (ValueError, httpx2.InvalidURL) as error:
            # Its text would quote the proxy's URL, which may hold a password.
            raise UnavailableError(
                "A proxy variable can't be used. HTTP_PROXY, HTTPS_PROXY and ALL_PROXY take an http, https or socks5 "
                "URL. Correct it, or name the endpoint's host in NO_PROXY."
            ) from error
        self._loop = asyncio.new_event_loop()
        self._patient: asyncio.Task[httpx2.Response] | None = None
        weakref.finalize(self, _close, self._loop, self._http)

    def ask_patiently(self, path: str, body: object, cancel: CancelFlag) -> None:
        """A cancel ends the wait and leaves the request open. The next call waits for that same request."""
        if self._patient is None or self._patient.done():
            self._patient = self._loop.create_task(self._http.post(path, json=body, timeout=_PATIENT_TIMEOUT))
        self._wait(asyncio.shield(self._patient), cancel)

    def ask(self, path: str, body: object, cancel: CancelFlag) -> Any:
        """A POST, or a GET where there is no body, to a route that the server may lack or forbid. Then gives None."""

        async def exchange() -> Any:
            response = await self._http.request("GET" if body is None else "POST", path, json=body)
            with suppress(ValueError):
                return response.json() if response.is_success else None
            return None

        return self._wait(exchange(), cancel)

    def stream(
        self, path: str, body: object, read: Callable[[Any], _Result | None], cancel: CancelFlag
    ) -> Iterator[_Result]:
        """Dropping the iterator closes the connection, which is what frees the server's slot."""
        events = self._events(path, body)
        try:
            while (event := self._wait(anext(events, None), cancel)) is not None:
                try:
                    value = read(event)
                except (KeyError, TypeError, AttributeError, IndexError) as error:
                    raise RefusedError(f"{self.base} sent an event that is not a completion's.") from error
                if value:
                    yield value
        finally:
            self._loop.run_until_complete(events.aclose())

    async def _events(self, path: str, body: object) -> AsyncGenerator[Any]:
        async with self._http.stream("POST", path, json=body) as response:
            await self._check(response)
            kind = response.headers.get("content-type", "")
            if not kind.startswith(_STREAM_TYPES):
                raise ValueError("it is not a stream")
            # Ollama sends lines of JSON, and the others server-sent events.
            parts: Any = aiter(httpx2.EventSource(response) if "event-stream" in kind else response.aiter_lines())
            async with aclosing(parts):
                async for part in parts:
                    if (data := getattr(part, "data", part).strip()) == "[DONE]":
                        return
                    if data and "error" in (event := json.loads(data)):
                        raise AnswerFailedError(f"The endpoint {self.base} failed while answering. See its log.")
                    if data:
                        yield event

    def _wait(self, work: Awaitable[_Result], cancel: CancelFlag) -> _Result:
        task = asyncio.ensure_future(work, loop=self._loop)
        try:
            with cancel.interrupting(lambda: self._loop.call_soon_threadsafe(task.cancel)):
                return self._loop.run_until_complete(task)
        except asyncio.CancelledError:
            raise CancelledError from None
        except httpx2.TimeoutException as error:
            raise UnavailableError(f"The endpoint {self.base} timed out. Check it, or clear `endpoint`.") from error
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise UnavailableError(
                f"The endpoint {self.base} can't be reached ({cause}). Start it, or clear `endpoint`."
            ) from error
        except (ValueError, TypeError) as error:
            raise RefusedError(f"{self.base} did not answer as a completions API does. Check `endpoint`.") from error
        finally:
            if not task.done():
                task.cancel()
                self._loop.run_until_complete(asyncio.wait([task]))

    async def _check(self, response: httpx2.Response) -> None:
        status, prefix = response.status_code, f"The endpoint {self.base} answered HTTP {response.status_code}"
        if response.is_success:
            return
        if status in (401, 403):
            raise UnavailableError(f"{prefix}. Put a valid key in {KEY_VARIABLE}, and restart the editor.")
        if status == 429 or status >= 500:
            wait = response.headers.get("retry-after", "")
            failure = AnswerFailedError if status == 500 else UnavailableError
            raise failure(f"{prefix}. It is tried again later.", int(wait) if wait.isdecimal() else 0)
        # The body is searched but never quoted: servers echo the prompt, and even the key, in it.
        if re.search(rb"context (size|length)", await response.aread()):
            raise RefusedError(f"{prefix}: the prompt is too long for it. Lower `contextTokens`.")
        raise RefusedError(f"{prefix}. Check that `endpoint` is a completions API, and `endpointModel` its model.")


def _is_direct(host: str) -> bool:
    """A proxy would be given the prompts and the key, and its loopback is not this machine's."""
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if address.is_loopback or address.is_unspecified:
            return True
    return host.rstrip(".").rpartition(".")[2] == "localhost" or bool(proxy_bypass(host))


def _close(loop: asyncio.AbstractEventLoop, http: httpx2.AsyncClient) -> None:
    # Collection can happen on a thread whose own loop is running, and then the sockets close by themselves.
    with suppress(RuntimeError), closing(http.aclose()) as work:
        for task in asyncio.all_tasks(loop):
            task.cancel()
        loop.run_until_complete(work)
        loop.close()
