import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import truing
from truing.files import replacing


def modules_after(code):
    code = f"import sys, atexit; atexit.register(lambda: print(*sys.modules)); {code}"
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    return set(output.stdout.splitlines()[-1].split())


def test_help_imports_no_numerical_library():
    loaded = modules_after("from truing.cli.app import main; main(['--help'])")
    assert "truing.cli.report" in loaded
    assert not loaded & {"numpy", "polars", "scipy", "sqlalchemy", "fastapi"}


def test_deciding_one_item_never_imports_polars(examples, tmp_path):
    truing.fit(examples / "messages.csv", max_error="2%").save(tmp_path / "p.json")
    loaded = modules_after(
        f"import truing; truing.Policy.load({str(tmp_path / 'p.json')!r})"
        ".decide(predicted='sales', confidence=0.9)"
    )
    assert not loaded & {"polars", "scipy", "sqlalchemy"}


def public_calls():
    named = {name: getattr(truing, name) for name in dir(truing)}
    for owner in (truing.Ledger, truing.Policy, truing.Question):
        named |= {f"{owner.__name__}.{name}": getattr(owner, name) for name in dir(owner)}
    return [
        pytest.param(value, id=name)
        for name, value in named.items()
        if inspect.isroutine(value) and callable(value) and "._" not in name
    ]


@pytest.mark.parametrize("name", dir(truing))
def test_every_public_name_loads_and_has_a_description_of_its_own(name):
    description = getattr(truing, name).__doc__
    assert description.splitlines()[0].endswith(".")


@pytest.mark.parametrize("call", public_calls())
def test_every_public_call_describes_its_arguments_and_its_result(call):
    described, signature = inspect.getdoc(call), inspect.signature(call)
    for name, parameter in signature.parameters.items():
        if name != "self" and parameter.kind is not parameter.VAR_KEYWORD:
            assert re.search(rf"\b{name}\b", described), name
    if signature.return_annotation not in (None, "None"):
        assert re.search(r"^(Returns|Yields)$", described, re.MULTILINE)


def test_a_misspelt_command_names_the_nearest(cli):
    assert "Did you mean 'report'?" in cli("reprot", status=2).output


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "policy.json"
    path.write_text("earlier")
    with pytest.raises(truing.InputError, match="No space"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_the_examples_never_replace_a_file_of_the_users(cli, tmp_path):
    (tmp_path / "refunds.csv").write_text("mine")
    assert "is not the example" in cli("example", tmp_path, status=2).output
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_no_result_is_written_over_a_ledger(tmp_path):
    closed, live = tmp_path / "truing.db", tmp_path / "records"
    truing.open(closed).close()
    with truing.open(live):
        for path in (closed, live):
            with pytest.raises(truing.InputError, match="is a database"):
                truing.plan(labels=300).to_html(path)


@pytest.mark.parametrize("package", ["cli", "web"])
def test_commands_and_pages_never_reach_behind_the_ledger(package):
    behind = {"database", "_database", "_sessions", "_now", "tx", "execute", "transaction"}
    used = {
        (path.name, node.attr)
        for path in (Path(truing.__file__).parent / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute)
    }
    assert used
    assert [(file, name) for file, name in used if name in behind] == []
