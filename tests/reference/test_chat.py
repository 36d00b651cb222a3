"""A conversation's prompt and its greedy answer, against those that `transformers` gave."""

import json

import pytest
from reference import cases
from reference.gguf_writer import write_gguf

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.chat import Chat, chat_prompt
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.errors import SmolError
from smol_lsp.models.store import chat_template, ensure_tokenizer
from support.checkpoints import write_checkpoint

RECORDED = json.loads((cases.RECORDED / "chats.json").read_text())


@pytest.mark.real_model
@pytest.mark.parametrize("name", cases.REAL_MODELS)
def test_real_models(name):
    model, said = load(ModelConfig(name, "cpu", "float32")).model, []
    template = chat_template(name)
    prompts = [chat_prompt(template, messages, model.tokenizer) for messages in (cases.CHAT, cases.CHAT[1:])]
    assert prompts == RECORDED[name]["prompts"]
    Chat(template, cases.CHAT, Options(cases.CHAT_TOKENS), [], said.append, CancelFlag()).run(model, CancelFlag())
    assert "".join(said) == RECORDED[name]["answer"]


@pytest.mark.parametrize("kind", ["a string", "a list", "gguf"])
def test_a_template_with_the_usual_helpers_from_each_kind_of_file(tmp_path, kind):
    if kind == "gguf":
        model = write_gguf(tmp_path / "a.gguf", extra=lambda writer: writer.add_chat_template(cases.CHAT_TEMPLATE))
    else:
        text = cases.CHAT_TEMPLATE if kind == "a string" else [{"name": "default", "template": cases.CHAT_TEMPLATE}]
        config = {"bos_token": "<|endoftext|>", "eos_token": {"content": "<|endoftext|>"}, "chat_template": text}
        ((model := write_checkpoint(tmp_path / "a")) / "tokenizer_config.json").write_text(json.dumps(config))
    template = chat_template(str(model))
    assert chat_prompt(template, cases.CHAT, Tokenizer(*ensure_tokenizer(str(model)))) == RECORDED["tiny"]
    with pytest.raises(SmolError, match="refuses these messages: No tools"):
        template.render([{"role": "tool", "content": ""}])
