import base64
import hashlib

from hypothesis import given, settings
from hypothesis import strategies as st

from prefixscope.prompts.blocks import Kind, Store
from prefixscope.prompts.divergence import shared_start
from prefixscope.prompts.tokens import O200k, o200k_table

TOKENIZER = O200k()
fragments = st.sampled_from(
    ["the", " order", "\n", "\n\n", " ", "  ", ".", "/", "12", "3", "'s", "时间", "。", "😀", "A", ":"]
)
texts = st.lists(fragments, min_size=1, max_size=12).map("".join)
pieces = st.lists(texts, min_size=1, max_size=4)


def block(store, parts):
    return store.block(Kind.SYSTEM, "system", True, tuple(map(store.piece, parts)))


def test_the_shipped_table_is_the_one_that_tiktoken_pins():
    pinned = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
    lines = (b"%b %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(o200k_table()))
    assert hashlib.sha256(b"".join(lines)).hexdigest() == pinned


def test_the_encoding_agrees_with_tiktokens_own_definition(monkeypatch):
    import tiktoken
    from tiktoken_ext import openai_public

    ranks = {token: rank for rank, token in enumerate(o200k_table())}
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
    reference = tiktoken.Encoding(**openai_public.o200k_base())
    text = "We'll see: HTTPServer's 12345 items\n\n  /usr/bin 当前时间 😀 <|endoftext|>\r\n" * 400
    assert TOKENIZER.encode(text) == reference.encode_ordinary(text)


def test_a_megabyte_of_spaces_is_counted():
    assert 1_000 < TOKENIZER.count(" " * 1_000_000) < 100_000


@given(st.lists(st.text(max_size=30) | texts, max_size=6))
def test_counting_in_a_batch_equals_counting_one_by_one(batch):
    assert TOKENIZER.count_all(batch) == [TOKENIZER.count(text) for text in batch]


@given(st.text(st.characters(codec=None), max_size=40))
def test_tokens_join_up_to_the_text(text):
    assert "".join(TOKENIZER.split(text)) == text


@settings(max_examples=400)
@given(pieces)
def test_a_block_has_the_tokens_of_its_whole_text_however_it_is_cut(parts):
    store = Store(TOKENIZER)
    cut, whole = block(store, parts), block(store, ["".join(parts)])
    assert (cut.size, cut.key) == (4 + TOKENIZER.count("".join(parts)), whole.key)


@settings(max_examples=600)
@given(st.lists(texts, max_size=3), pieces, pieces)
def test_the_divergent_token_agrees_with_a_naive_comparison(common, first, second):
    store = Store(TOKENIZER)
    old, new = (TOKENIZER.encode("".join(common + rest)) for rest in (first, second))
    naive = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    assert shared_start(store, block(store, common + first), block(store, common + second))[0] == 4 + naive
