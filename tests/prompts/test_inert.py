import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefixscope.prompts.inert import inert, inert_line, mask_credentials, mask_private

KEY = "Zq7" + "xW4v" * 8
CREDENTIALS = [
    ("use sk-ant-api03-{} here", KEY),
    (r'"line one\nsk-proj-{}"', KEY),
    ("密钥是sk-{}。", KEY),
    ("?next=%20ghp_{}", KEY),
    ("sk-{}", "onlylowercaselettersinit"),
    ("AKIA{}", "ABCDEFGH23456789"),
    ("AIza{}", KEY),
    ("eyJ{}", "hbGciOiJI.eyJzdWIiOiIx.c2lnbmF0dXJl"),
    ("Authorization: Bearer {}", KEY),
    ("Authorization: Token {}", KEY),
    ("Cookie: {}", "session=abc; theme=dark"),
    ("postgres://app:{}@db/main", "p@ssword"),
    ("-----BEGIN RSA PRIVATE KEY-----{}-----END", f"Proc-Type: 4,ENCRYPTED {KEY}"),
    ("DB_PASSWORD={}", "correcthorse"),
    ('{{"password": "{}"}}', "correct horse"),
    (r"{{\"api_key\":\"{}\"}}", "abcdefghij"),
    ("The password is {} now", "hunter2hunter2"),
    ("密码：{}，", "hunter2hunter2"),
    ("https://hooks.slack.com/services/{}", "T000/B000/XXXXXXXX"),
]
PRIVATE = [
    ("Write to {}.", "ada.o'neil+bills@mail.example.co.uk"),
    ("请联系{}获取", "ada@example.cn"),
    ("邮箱：{}", "张三@example.cn"),
    ("<{}>", "josé@example.com"),
    ("?to={}", "ada%40example.com"),
    ("/home/{}/src/app.py", "ada"),
    ("cwd: /Users/{}", "ada.l"),
    (r"C:\Users\{}\src", "Ada Lovelace"),
    (r'"c:\\users\\{}\\src"', "ada lovelace"),
    ("file:///C:/Users/{}/src", "Ada"),
    ("/mnt/c/Users/{}/src", "张三"),
    ("%2Fhome%2F{}%2Fsrc", "ada"),
    ("projects/-Users-{}-src-app", "ada"),
    ("~{}/src", "ada"),
]
HARMLESS = [
    "Current time: 2026-04-17 14:32:08",
    "max_tokens: 100000, and a token is a word piece",
    '"password": {"type": "string"}',
    "password: required",
    "a risk-assessment-framework-overview and a task-management-system-2024",
    "Basic authentication is off",
    "left-pad@1.3.0 and claude-sonnet-4-5@20250929",
    "GET /users/42/orders",
    "work-from-home-policy in ~/notes",
]


@pytest.mark.parametrize(("template", "secret"), CREDENTIALS)
def test_credentials_are_masked_everywhere(template, secret):
    for mask in (mask_credentials, mask_private, inert, inert_line):
        masked = mask(template.format(secret))
        assert "•" * len(secret) in masked
        assert secret[-6:] not in masked


@pytest.mark.parametrize(("template", "secret"), PRIVATE)
def test_addresses_and_home_paths_are_masked_only_for_passing_on(template, secret):
    text = template.format(secret)
    assert mask_private(text) == template.format("•" * len(secret))
    assert mask_credentials(text) == text


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_stays(text):
    assert mask_private(text) == text


def test_control_characters_are_drawn():
    assert inert("a\x1b[2J\x9b\u202e\n\tb") == "a␛[2J\ufffd\ufffd\n\tb"
    assert inert_line("a\n\tb") == "a↵→b"


@given(st.lists(st.text(max_size=4) | st.sampled_from([t.format(s) for t, s in CREDENTIALS + PRIVATE])).map("".join))
def test_offsets_and_lines_survive(text):
    masked = mask_private(text)
    assert all(new == old or (new == "•" and old != "\n") for old, new in zip(text, masked, strict=True))
    assert len(inert(text)) == len(inert_line(text)) == len(text)
