"""Which files a bundle has, and what an engine refuses in one."""

import copy
import os

import pytest

import whyflow
from tests.checkouts import SHOP, Checkout

OWN = {"whyflow.yaml", "flows/a.yaml", "scripts/job.sh"}


def held(shop):
    return set(shop.bundle().outline["files"]) - OWN


@pytest.mark.parametrize("repository", [True, False])
def test_it_holds_what_git_tracks_or_would_add_and_never_an_env_file(shop, repository):
    for name in (".env", "flows/.env", ".env.production", "gone.txt", "größe 1.txt"):
        shop.write(name, "x")
    if repository:
        shop.commit()
    (shop.root / "gone.txt").unlink()
    for name, text in {".gitignore": "build/", "build/out": "", "new.txt": ""}.items():
        shop.write(name, text)
    assert held(shop) == {".gitignore", "new.txt", "größe 1.txt"}


def test_it_says_which_commit_it_is_and_whether_it_was_edited(shop):
    assert shop.bundle().outline["commit"] is None
    commit = shop.commit()
    assert [shop.bundle().outline[key] for key in ("commit", "dirty")] == [commit, False]
    shop.write("new.txt")
    assert [shop.bundle().outline[key] for key in ("commit", "dirty")] == [commit, True]


def test_a_project_inside_a_repository_holds_only_its_own_folder_and_inner_repositories(tmp_path, shop):
    outer = Checkout(tmp_path)
    outer.write("other.txt")
    commit = outer.commit()
    inner = Checkout(shop.root / "vendor")
    inner.commit()
    assert held(shop) == {"vendor/whyflow.yaml"} and shop.bundle().outline["commit"] == commit


def test_include_replaces_gits_list(shop):
    for name in ("data/a.csv", "data/b.txt", "scripts/.env", "README.md"):
        shop.write(name)
    shop.write(".gitignore", "data/")
    shop.write("whyflow.yaml", SHOP + "include: [scripts/, 'data/*.csv']")
    assert held(shop) == {"data/a.csv"}
    for wrong, why in (("scrips/", "matches nothing"), ("../home", "not inside"), ("/etc", "not inside")):
        shop.write("whyflow.yaml", f"{SHOP}include: [{wrong}]")
        with pytest.raises(whyflow.Refused, match=why):
            shop.bundle()


def test_a_link_is_held_as_a_copy_unless_it_leads_to_secrets_or_outside(shop, tmp_path):
    shop.write(".env", "A=1")
    for name, target in {"job": "scripts/job.sh", "bin": "scripts", "secrets": ".env", "loop": "."}.items():
        (shop.root / name).symlink_to(target)
    assert held(shop) == {"job", "bin/job.sh"}
    (shop.root / "out").symlink_to(tmp_path)
    with pytest.raises(whyflow.Refused, match="out is a link that leads out"):
        shop.bundle()


def test_whyflows_home_is_left_out(shop, monkeypatch):
    shop.write("state/key")
    for name in ("old/whyflow.db", "old/key"):
        shop.write(name)
    monkeypatch.setenv("WHYFLOW_HOME", str(shop.root / "state"))
    assert held(shop) == set()


def test_a_folder_stands_for_its_workflows(shop, monkeypatch):
    shop.write("flows/api.yaml", "openapi: 3.0.0\npaths: {}")
    shop.write("flows/slip.yml", "name: slip\nstep: []")
    shop.write("flows/inner/whyflow.yaml", "project: inner")
    shop.write("flows/inner/c.yaml", "name: c\nsteps: []")
    monkeypatch.chdir(shop.root / "scripts")
    assert whyflow.workflow_files() == ["../flows/a.yaml", "../flows/slip.yml"]
    assert whyflow.workflow_files(["../flows/inner"]) == ["../flows/inner/c.yaml"]
    with pytest.raises(whyflow.Refused, match="no workflow in"):
        whyflow.workflow_files(["."])


def test_the_limits_name_what_is_largest(shop, engine):
    shop.write("big.bin", "x" * 5000)
    engine.home.mkdir()
    for limit, why in (("project_size: 4KiB", "big.bin"), ("project_files: 3", "project_files")):
        (engine.home / "settings.yaml").write_text(f"limits: {{{limit}}}")
        with pytest.raises(whyflow.Refused) as refusal:
            engine.publish_project(shop.bundle())
        assert refusal.value.code == "limit_exceeded" and why in refusal.value.hint


def added(path):
    return lambda outline: outline["files"].update({path: outline["files"]["scripts/job.sh"]})


@pytest.mark.parametrize(
    "spoil",
    [
        *map(
            added, ["../out", "/out", "a//b", "a/./b", ".env", "x/.git/config", "scripts/job.sh/inner", "a\0"]
        ),
        lambda outline: outline["files"].pop("whyflow.yaml"),
        lambda outline: outline["files"]["scripts/job.sh"].update(size=1),
        lambda outline: outline.update(project="../up"),
        lambda outline: outline.update(project="other"),
        lambda outline: outline.update(workflows=["../a.yaml"]),
        lambda outline: outline.update(files=[]),
        lambda outline: outline.update(commit="<b>"),
    ],
)
def test_a_malformed_bundle_is_refused(shop, engine, spoil):
    bundle = shop.bundle()
    spoil(outline := copy.deepcopy(bundle.outline))
    with pytest.raises(whyflow.Refused) as refusal:
        engine.publish_project(whyflow.ProjectBundle(outline, bundle.contents))
    assert refusal.value.code == "bundle_invalid" and engine.workflows() == []


def test_a_bundle_may_leave_out_only_what_is_stored(shop, engine):
    first = shop.bundle()
    with pytest.raises(whyflow.Refused) as refusal:
        engine.publish_project(whyflow.ProjectBundle(first.outline, {}))
    assert refusal.value.code == "files_missing"
    engine.publish_project(first)
    os.chmod(shop.write("scripts/job.sh", "echo two"), 0o755)
    second = shop.bundle()
    [hash] = engine.missing_files(second.outline)
    engine.publish_project(whyflow.ProjectBundle(second.outline, {hash: second.contents[hash]}))
    assert engine.run("a").output == "two"


def test_a_workflow_of_a_bundle_reads_no_file_of_the_server(shop, engine, tmp_path):
    (outside := tmp_path / "child.yaml").write_text("{name: child, steps: [{id: s, set: 1}]}")
    shop.write("flows/b.yaml", f"{{name: b, steps: [{{id: s, workflow: {{file: '{outside}'}}}}]}}")
    with pytest.raises(whyflow.Invalid, match="is not among the project's files"):
        engine.publish_project(shop.bundle())
