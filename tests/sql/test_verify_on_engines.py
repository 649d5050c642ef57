"""`verify` on servers, and its self-checking script on every engine that can be run."""

import pytest
from sql.checks import on_engines, three_ways
from sql.servers import PASSWORD, SERVERS
from support.zoo import MODELS

import treerules as tr

on_servers = pytest.mark.parametrize("server", on_engines(*SERVERS))


def wrong_rows(engine, script):
    return [row for statement in script.split(";\n")[:-1] for row in engine.run(statement)[1]]


@pytest.mark.parametrize("name", ["classes", "softmax", "boolean_classes", "odd_names"])
def test_script_finds_nothing_wrong(engine, name):
    assert wrong_rows(engine, tr.verify_script(MODELS[name](), engine.dialect, max_rows=30)) == []


def test_script_returns_the_wrong_rows(engine):
    script = tr.verify_script(three_ways("x", 7.0), engine.dialect)
    assert script.count(" <= 7 ") == 1
    assert {row[3] for row in wrong_rows(engine, script.replace(" <= 7 ", " < 7 "))} == {7.0}


@on_servers
def test_server_is_left_as_it_was(cli, server, server_url, engine_for):
    def tables():
        return set(engine_for(server).run("SELECT table_name FROM information_schema.tables")[1])

    before = tables()
    tr.export(MODELS["classes"](), "model.npz", "model.sql", dialect=server, keep=["id"])
    run = cli("verify", "model.npz", "--database", server_url(server), "--file", "model.sql", "--keep", "id")
    assert run.status == 0
    assert [(line.split()[0], line.split()[-1]) for line in run.out.splitlines()[1:]] == [
        (server, "passed"),
        ("model.sql", "passed"),
    ]
    assert tables() == before


@on_servers
def test_a_lasting_table_of_the_same_name_is_untouched(cli, server, server_url, engine_for):
    engine = engine_for(server)
    engine.run("CREATE TABLE precious AS SELECT 5 AS x")
    tr.export(three_ways("x", 2.0), "stale.sql", dialect=server, table="precious")
    found = tr.verify(three_ways("x", 1.0), database=server_url(server), files="stale.sql", table="precious")
    assert (found[server].status, found["stale.sql"].status) == ("passed", "failed")
    assert engine.run("SELECT x FROM precious")[1] == [(5,)]


@on_servers
@pytest.mark.parametrize("password", ["wrong-s3cret", PASSWORD, "s3cret/x"])
def test_the_password_is_never_shown(cli, server, server_url, password):
    tr.export(three_ways("x", 1.0), "model.npz")
    scheme, address = server_url(server).partition("://")[0], server_url(server).rpartition("@")[2]
    run = cli("verify", "model.npz", "--database", f"{scheme}://analyst:{password}@{address}")
    assert run.status == 2
    assert run.err.startswith("error: ") and "s3cret" not in run.out + run.err
