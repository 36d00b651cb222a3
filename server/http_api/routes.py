"""The routes, in the shapes that OpenAI's and llama.cpp's clients read."""

import json
import logging
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from smol_lsp.inference.query import before_stop
from smol_lsp.server.http_api.engine_client import EngineClient
from smol_lsp.server.http_api.requests import Body, Cursor, RefusedError, marked_cursor
from smol_lsp.server.loopback import is_own_host

_log = logging.getLogger(__name__)

MOST_BODY_BYTES = 4 * 2**20
MOST_AT_ONCE = 16
_NO_TOKENS = {"prompt_tokens": 0, "reused_tokens": 0, "generated_tokens": 0}
# llama.vim drops a reply that has a space after `"content":`.
_dumps = partial(json.dumps, separators=(",", ":"))
_reply = partial(web.json_response, dumps=_dumps)

# Pieces of text, and then the result.
_Answer = AsyncGenerator[str | dict[str, Any], None]


class Api:
    def __init__(self, engine: EngineClient, model: str) -> None:
        self._engine = engine
        self._first_model = model
        self._started = int(time.time())
        self._at_once = 0

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=MOST_BODY_BYTES)
        # Clients differ on whether the URL that they are given ends in /v1.
        for root in ("", "/v1"):
            app.router.add_get(f"{root}/health", self._health)
            app.router.add_get(f"{root}/models", self._models)
            app.router.add_post(f"{root}/completions", self._completions)
            app.router.add_post(f"{root}/fim/completions", self._fim_completions)
            app.router.add_post(f"{root}/chat/completions", self._chat_completions)
            app.router.add_post(f"{root}/infill", self._infill)
        return app

    @property
    def _model(self) -> str:
        return str(self._engine.status.get("model", self._first_model))

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._at_once += 1
        try:
            if not is_own_host(request):
                raise RefusedError("smol-lsp answers only at 127.0.0.1 and localhost.", 403)
            # A browser sends one of these with whatever a page asks for.
            if "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none":
                raise RefusedError("smol-lsp doesn't answer web pages.", 403)
            if self._at_once > MOST_AT_ONCE:
                raise RefusedError(f"There are {MOST_AT_ONCE} requests under way already, which is the limit.", 429)
            if (request.content_length or 0) > MOST_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MOST_BODY_BYTES, request.content_length or 0)
            return await handler(request)
        except web.HTTPRequestEntityTooLarge:
            error = RefusedError(f"The body is over the limit of {MOST_BODY_BYTES >> 20} MiB.", 413)
        except web.HTTPException as refusal:
            routes = "POST /v1/completions, /v1/chat/completions or /infill, or GET /v1/models or /health"
            error = RefusedError(f"{refusal.reason}. Use {routes}.", refusal.status)
        except RefusedError as refusal:
            error = refusal
        except Exception as fault:
            # Its text could quote the request.
            _log.warning("A request failed: %s", type(fault).__name__)
            error = RefusedError("An internal error cost this one answer. The log names it.", 500)
        finally:
            self._at_once -= 1
        return _reply(_error(error), status=error.status)

    async def _health(self, request: web.Request) -> web.Response:
        """A model that was unloaded while idle comes back for the next request, so that is healthy too."""
        status = self._engine.status
        state = status.get("state", "idle")
        if state == "idle" and not self._engine.has_been_ready:
            raise RefusedError("The model is still loading.", 503)
        if state not in ("ready", "idle"):
            raise RefusedError(status["message"], 503)
        return _reply({"status": "ok"})

    async def _models(self, request: web.Request) -> web.Response:
        model = {"id": self._model, "object": "model", "created": self._started, "owned_by": "smol-lsp"}
        return _reply({"object": "list", "data": [model]})

    async def _completions(self, request: web.Request) -> web.StreamResponse:
        body = Body.of(await request.read())
        return await self._as_openai(request, body, self._suggestion(body.completion(), body), is_chat=False)

    async def _fim_completions(self, request: web.Request) -> web.StreamResponse:
        """Mistral's route, which takes a completion's request and gives a chat's reply."""
        body = Body.of(await request.read())
        return await self._as_openai(request, body, self._suggestion(body.completion(), body), is_chat=True)

    async def _chat_completions(self, request: web.Request) -> web.StreamResponse:
        body = Body.of(await request.read())
        messages = body.messages()
        # marimo asks for ghost text in a chat's message.
        if cursor := marked_cursor(messages[-1]["content"]):
            return await self._as_openai(request, body, self._suggestion(cursor, body), is_chat=True)
        params = {"messages": messages, "options": body.sampling(), "stops": body.stops}
        return await self._as_openai(request, body, self._engine.stream("smol/chat", params), is_chat=True)

    async def _infill(self, request: web.Request) -> web.StreamResponse:
        body = Body.of(await request.read())
        is_streamed = body.get("stream", False)
        *texts, result = [each async for each in self._suggestion(body.infill(), body)]
        assert isinstance(result, dict)
        read, written = result["prompt_tokens"] - result["reused_tokens"], result["generated_tokens"]
        first = result.get("first_token_seconds", 0)
        timings = _timings("prompt", read, first) | _timings(
            "predicted", written, result.get("total_seconds", 0) - first
        )
        reply = {"content": "".join(map(str, texts)), "model": self._model, "stop": True, "truncated": False}
        reply |= {"tokens_cached": result["reused_tokens"], "tokens_evaluated": result["prompt_tokens"]}
        reply |= {"tokens_predicted": written, "timings": timings}
        # llama.vim reads these by their paths.
        reply |= {f"timings/{name}": value for name, value in timings.items()}
        if not is_streamed:
            return _reply(reply)
        response = await _events(request)
        await _send(response, reply)
        return response

    async def _suggestion(self, cursor: Cursor, body: Body) -> _Answer:
        """The gate weighs all of an answer, so its text comes in one piece."""
        stops = body.stops
        if body.max_tokens == 0:
            yield await self._engine.ask("smol/load", {}) | _NO_TOKENS | {"is_whole": False}
            return
        result = await self._engine.ask("smol/infill", {"cursor": asdict(cursor), "max_tokens": body.max_tokens})
        if text := before_stop(result["text"], stops):
            yield text
        yield result | {"is_whole": result["is_whole"] or text != result["text"]}

    async def _as_openai(self, request: web.Request, body: Body, answer: _Answer, is_chat: bool) -> web.StreamResponse:
        body.refuse_what_it_cannot_give()
        is_streamed, wants_usage = body.get("stream", False), body.wants_usage
        kind = "text_completion" if not is_chat else "chat.completion" + ".chunk" * is_streamed
        head = {"id": f"{'chat' * is_chat}cmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time())}

        def part(text: str, result: dict[str, Any] | None = None) -> dict[str, Any]:
            message = {"delta" if is_streamed else "message": {"role": "assistant", "content": text}}
            finish = None if result is None else "stop" if result["is_whole"] else "length"
            choice = {"index": 0, **(message if is_chat else {"text": text}), "logprobs": None, "finish_reason": finish}
            return head | {"model": self._model, "choices": [choice]}

        async with aclosing(answer):
            if is_streamed:
                return await _streamed(request, answer, part, wants_usage)
            *texts, result = [each async for each in answer]
        assert isinstance(result, dict)
        return _reply(part("".join(map(str, texts)), result) | _usage(result))


async def _streamed(
    request: web.Request, answer: _Answer, part: Callable[..., dict[str, Any]], wants_usage: bool
) -> web.StreamResponse:
    """A refusal that comes before any text still gets its own status."""
    item = await anext(answer)
    response = await _events(request)
    try:
        while isinstance(item, str):
            await _send(response, part(item))
            item = await anext(answer)
        await _send(response, part("", item))
        if wants_usage:
            await _send(response, part("") | {"choices": []} | _usage(item))
        await response.write(b"data: [DONE]\n\n")
    except RefusedError as error:
        await _send(response, _error(error))
    except ConnectionError:
        pass
    return response


async def _events(request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})
    await response.prepare(request)
    return response


async def _send(response: web.StreamResponse, event: dict[str, Any]) -> None:
    await response.write(f"data: {_dumps(event)}\n\n".encode())


def _usage(result: dict[str, Any]) -> dict[str, Any]:
    read, written = result["prompt_tokens"], result["generated_tokens"]
    counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {"usage": counts | {"prompt_tokens_details": {"cached_tokens": result["reused_tokens"]}}}


def _timings(stage: str, tokens: int, seconds: float) -> dict[str, float]:
    rate = tokens / seconds if seconds > 0 else 0.0
    return {f"{stage}_n": tokens, f"{stage}_ms": 1000 * seconds, f"{stage}_per_second": rate}


def _error(error: RefusedError) -> dict[str, Any]:
    kinds = {403: "permission_error", 429: "rate_limit_error", 500: "server_error", 503: "server_error"}
    kind = kinds.get(error.status, "invalid_request_error")
    return {"error": {"message": str(error), "type": kind, "param": error.param, "code": None}}
