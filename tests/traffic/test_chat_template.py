import json

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import prefixscope
from tests.builders import analyze, causes

TEMPLATE = "{% for m in messages %}<s> {{ m.role }} {{ m.content }} </s> {% endfor %}<s> assistant "
WORDS = ["?", "<s>", "</s>", "system", "user", "assistant", "red", "green", "blue"]


@pytest.fixture
def folder(tmp_path):
    """A model whose tokens are words."""
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    (tmp_path / "model").mkdir()
    tokenizer.save(str(tmp_path / "model" / "tokenizer.json"))
    (tmp_path / "model" / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    return str(tmp_path / "model")


def chat(*texts):
    roles = ("system", "user", "assistant", "user")
    return {
        "model": "own",
        "messages": [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)],
    }


def test_a_folder_gives_the_models_own_counts(tmp_path, folder):
    log = [chat("red " * 20 + "red", "green"), chat("red " * 20 + "red", "green", "blue blue", "green red")]
    analysis = analyze(tmp_path, log, "sglang", tokenizer=folder)
    first, second = analysis.as_sent.calls
    assert (first.total, second.total, second.read) == (21 + 1 + 2 * 3 + 2, 21 + 5 + 4 * 3 + 2, first.total + 2)
    assert (analysis.about, causes(analysis), analysis.self_hosted) == ("", [], True)


def test_a_folder_without_a_template_is_refused(tmp_path, folder):
    (tmp_path / "model" / "tokenizer_config.json").write_text("{}")
    with pytest.raises(prefixscope.InputError, match="no usable tokenizer and chat template"):
        analyze(tmp_path, [chat("red", "green")], tokenizer=folder)


def test_every_follow_up_recorded_from_llama_cpp_is_predicted_within_two_tokens(shared_data):
    for path in sorted((shared_data / "engine").glob("*.jsonl")):
        analysis = prefixscope.analyze(path, "llama.cpp", tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct")
        assert max(abs(call.read - call.reported_read) for call in analysis.as_sent.calls[1:]) <= 2, path.name
