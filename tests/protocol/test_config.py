"""`hotlap.toml`, as people type it and as strangers might."""

import tomllib
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import CONFIG_NAME, ConfigError, read_config, with_parameters
from hotlap_protocol.config.expressions import evaluate

SPACE = "[tune.space]\nBLOCK = [64, 128]\n"


def submission(text):
    return Bundle.of({CONFIG_NAME: text.encode()})


def read(text):
    return read_config(submission(text))


def test_short_forms_mean_the_same_as_lists():
    short = read(
        '\ufeff[build]\r\nnvcc_flags = "-O3 --use_fast_math"\r\n[launch]\ngrid = "cdiv(n, B)"\n'
        'block = 256.0\ntypes = "f32"\n[tune]\nrestrictions = "B > 1"\n'
        'space = {B = [2, 4, 2], T = "unsigned int"}'
    )
    assert short.build.nvcc_flags == ("-O3", "--use_fast_math")
    assert (short.launch.grid, short.launch.block, short.launch.types) == (("cdiv(n, B)",), (256,), ("f32",))
    assert short.tune.restrictions == ("B > 1",)
    assert short.tune.space == {"B": (2, 4), "T": ("unsigned int",)}


def test_values_keep_their_types_and_default_to_the_first_choice():
    config = read('[parameters]\nB = 4\n[tune.space]\nA = [1, 1.0, true, "1"]\nB = [2, 4]')
    assert [type(value) for value in config.tune.space["A"]] == [int, float, bool, str]
    assert config.values == {"A": 1, "B": 4}


WIDE = "".join(f"P{index} = {list(range(10))}\n" for index in range(6))
MISTAKES = {
    "[Tune.space]\nA = [1]": "Tune: there is no such key. Did you mean tune?",
    "[tune.spaces]\nA = [1]": "tune.spaces: there is no such key. Did you mean space?",
    f"[tune]\nbudget-seconds = 5\n{SPACE}": "Did you mean budget_seconds?",
    f'[tune]\nbudget_seconds = "2 min"\n{SPACE}': "tune.budget_seconds: use a number with no quotes or unit",
    f"[tune]\nbudget_seconds = 0\n{SPACE}": "tune.budget_seconds: use a number above 0",
    f"{SPACE}budget_seconds = 5": "budget_seconds is a setting. Move it under [tune]",
    'nvcc_flags = ["-O3"]': "nvcc_flags: this key belongs under [build]",
    "[tune]\nBLOCK = [1, 2]": "A parameter belongs under [tune.space]",
    "[tune]": "tune.space: this table is missing",
    "[tune.space]": "tune.space: list a parameter",
    "[tune.space]\nA = []": "tune.space.A: list at least one value",
    '[tune.space]\nA = "1, 2"': "tune.space.A[0]: '1, 2' cannot be given to a compiler",
    f"[tune.space]\n{WIDE}Q = [1, 2]": "it has 2,000,000 combinations",
    "[[tune]]": "tune: use a table here",
    "[parameters]\nA = [1, 2]": "parameters.A: use a number, true, false or text, not a list",
    '[parameters]\nA = "$(id)"': "parameters.A: '$(id)' cannot be given to a compiler",
    '[parameters]\nA = "1\\n"': "cannot be given to a compiler",
    "[parameters]\nA = inf": "parameters.A: inf is out of range",
    "[parameters]\nA = 2020-01-01": "not 2020-01-01",
    f"[parameters]\nA = 0x{'f' * 9000}": "this number is out of range",
    "[parameters]\nblock-size = 1": "parameters.block-size: a name has up to 64 letters",
    "[parameters]\ndata = 1": "Rename it",
    "[launch]\nblock = [1, 1, 1, 1]": "launch.block: it has too many entries. List at most 3",
    "[launch]\nblock = [1.5]": "launch.block[0]: use a whole number",
    '[launch]\ngrid = ["cdvi(n, 2)"]': "grid[0]: 'cdvi(n, 2)': there is no function cdvi. Did you mean cdiv?",
    '[launch]\ngrid = [1]\nelements = "n"': "launch: grid and elements both",
    '[launch]\narguments = ["data[0"]': "launch.arguments[0]: 'data[0': it is not an expression",
    f'[tune]\nrestrictions = ["block > 1"]\n{SPACE}': "block is not a parameter. Did you mean BLOCK?",
    f'[tune]\nrestrictions = ["BLOCK > 1 && BLOCK < 9"]\n{SPACE}': "Write it as in Python",
    f'[tune]\nrestrictions = ["BLOCK.real"]\n{SPACE}': "Remove the attribute",
    f'[tune]\nrestrictions = ["P0 + P1 + P2 + P3 + P4 + P5 > 9"]\n[tune.space]\n{WIDE}': "Split them",
    "[parameters]\nA = True": "The line is 'A = True'. Write true and false in lower case.",
    "[parameters]\nA = \u201cx\u201d": "Use straight quotes",
    "[launch]\ngrid = [cdiv(n, 2)]": "Put text and expressions in quotes",
    "[tune.space]\nA = 1, 2": "Write a list in square brackets",
    "[parameters]\nA = 1\nA = 2": "Give each key and table once",
    "```toml\n[parameters]": "Remove the lines of backticks",
    f"a = {'[' * 5000}": "too deeply",
    f"{'a.' * 20000}a = 1": "more than 500 dots",
    f"a = {'9' * 5000}": "is not valid TOML",
    "#" * 70000: "larger than 64 KiB",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items(), ids=MISTAKES.values())
def test_a_mistake_names_the_key_and_the_fix(text, message):
    with pytest.raises(ConfigError, match=CONFIG_NAME) as caught:
        read(text + "\n")
    assert message in str(caught.value)
    assert len(str(caught.value)) < 500


KEYS = st.sampled_from(["build", "launch", "parameters", "tune", "tune.space", "launch.grid", "parameters.A"])
LEAVES = st.sampled_from(["", ".A", ".restrictions", ".c_flags", ".arguments", ".budget_seconds", '."{}"'])
VALUES = st.sampled_from(
    ["1", "nan", "true", '"A"', '"\'"', '"\\u0000"', "[]", "[[1]]", "{}", "00:00:00", "("]
)


@settings(deadline=None)
@given(st.lists(st.tuples(KEYS, LEAVES, VALUES), max_size=3))
def test_any_file_is_refused_in_words_or_can_be_given_parameters(lines):
    original = submission("\n".join(f"{key}{leaf} = {value}" for key, leaf, value in lines))
    try:
        before = read_config(original)
    except ConfigError:
        return
    assert read_config(with_parameters(original, {"A": 7})).values == before.values | {"A": 7}


@pytest.mark.parametrize(
    "text",
    [
        f"# mine\n{SPACE}".rstrip(),
        f"[parameters]\nBLOCK = 64 # mine\nKEPT = 1\n{SPACE}",
        f"parameters = {{KEPT = 1}} # mine\n{SPACE}",
        "parameters.KEPT = 1 # mine\ntune.space.BLOCK = [64, 128]\nparameters.BLOCK = 64",
        "\ufeff[tune.space]\r\nBLOCK = [64, 128] # mine\r\n[parameters]\r\n[tune]\r\nbudget_seconds = 5",
    ],
)
def test_setting_parameters_keeps_the_rest_of_the_file(text):
    chosen = {"BLOCK": 128, "TYPE": "float", "FAST": True}
    written = with_parameters(submission(text), chosen).contents[CONFIG_NAME].decode()
    before = tomllib.loads(text.lstrip("\ufeff"))
    assert tomllib.loads(written) == before | {"parameters": before.get("parameters", {}) | chosen}
    assert "# mine" in written


TENSOR = SimpleNamespace(shape=(3, 5), numel=lambda: 15)
NAMES = {"n": 1000, "BLOCK": 128, "TYPE": "half", "data": (TENSOR, {"scale": 0.5})}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (7, 7),
        ("cdiv(n, BLOCK)", 8),
        ("next_power_of_2(n) >> 1", 512),
        ("data[0]", TENSOR),
        ("data[0].shape[-1] * data[0].numel()", 75),
        ("data[1]['scale'], n", (0.5, 1000)),
        (" TYPE in ['half', 'float']\n and 64 <= BLOCK < 2**8", True),
        ("min(n, 4) if true else 0", 4),
    ],
)
def test_expressions(expression, value):
    assert evaluate(expression, NAMES) == value


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("9 ** 9 ** 9", "too large"),
        ("(2 ** 100) ** 100", "too large"),
        ("1 << 10 ** 9", "too large"),
        ("TYPE * 10 ** 9", "needs numbers"),
        ("'%999999999d' % 1", "needs numbers"),
        ("[0] * 10 ** 9", "needs numbers"),
        ("TYPE.ljust(10 ** 9)", "needs a tensor"),
        ("n.to_bytes(10 ** 9)", "needs a tensor"),
        ("f'{n:999999999}'", "more than arithmetic"),
        ("[x for x in TYPE]", "more than arithmetic"),
        ("data[0].__class__", "private"),
        ("open('x')", "no function open"),
        ("cdiv.x", "cdiv is not defined"),
        ("-" * 400 + "1", "steps"),
        ("(" * 249 + ")" * 249, "not an expression"),
        ("n // 0", "by zero"),
        ("BLOKC", "Did you mean BLOCK?"),
    ],
    ids=lambda text: text[:30],
)
def test_an_expression_cannot_be_costly_or_reach_out(expression, message):
    with pytest.raises(ConfigError, match="cannot work out") as caught:
        evaluate(expression, NAMES)
    assert message in str(caught.value)
