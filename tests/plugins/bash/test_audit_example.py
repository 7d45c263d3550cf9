import shutil
import subprocess
from pathlib import Path

import pytest

AUDIT = Path(__file__).parents[3] / "examples" / "audit.yaml"


def audit(bench, files, **inputs):
    for name, content in files.items():
        (bench.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.folder / name).write_bytes(content)
    run = bench.engine.run(bench.engine.load(AUDIT), inputs={"folder": str(bench.folder), **inputs})
    assert run.status == "succeeded", run.failure
    return run


def test_a_clean_project_needs_only_bash_and_coreutils(bench, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("bash", "dirname", "sort", "wc"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    readme = b"[a](src/a.py#L1) [b](https://example.com) `[c](code)`\n```\n[d](code)\n```\n"
    run = audit(bench, {"README.md": readme, "src/a.py": b"1\n2\n", 'a "b"\\/$(c) é': b"\0\n"})
    assert run.output.startswith("3 files, 6 lines")
    assert 'a "b"\\/' in run.output
    assert run.output.endswith("All clear. Problems found: 0")
    assert bench.step(run, "flag_problems")["skip"]["reason"] == "condition_false"


def test_each_kind_of_problem_is_found(bench):
    (bench.folder / "link").symlink_to("nothing")
    files = {
        "docs/a.md": b"\n[gone](b.md)",
        "src/merge.py": b"<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n",
        "src/run.sh": b"if true\n",
        "id_rsa": b"-----BEGIN OPENSSH PRIVATE KEY-----\n",
        "big": b"x" * 1025,
    }
    run = audit(bench, files, max_kib=1)
    assert run.output.split("Problems to fix: 6\n  ")[1].split("\n  ") == [
        "docs/a.md:2: the link to b.md is broken",
        "src/merge.py: an unresolved merge conflict",
        "src/run.sh: a shell syntax error",
        "big: larger than 1 KiB",
        "id_rsa: a private key",
        "link: a symbolic link to nothing",
    ]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_git_ignores_is_left_out(bench):
    subprocess.run(["git", "init", "-q", bench.folder], check=True)
    assert audit(bench, {".gitignore": b"out/\n", "out/a": b"1\n"}).output.startswith("1 files, 1 lines")


def test_an_empty_folder(bench):
    assert audit(bench, {}).output.startswith("0 files, 0 lines")


def test_its_own_tests_pass(bench):
    assert [case["mismatches"] for case in bench.engine.test(bench.engine.load(AUDIT))] == [[]] * 3
