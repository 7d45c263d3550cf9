"""Files that scripts leave, and files that they get."""

import os

import pytest

import whyflow
from tests.core.artifacts.shelf import artifact

MAKE = {"id": "make", "bash": r"""printf 'a\0\377' > "$WHYFLOW_ARTIFACTS/a.bin" """}
FILE = '${{ steps.make.artifacts."a.bin" }}'


def left(bench, script):
    step = {"id": "it", "bash": f'cd "$WHYFLOW_ARTIFACTS"\n{script}'}
    return bench.run(step, output="${{ steps.it.artifacts }}")


def leftovers(bench):
    return [*bench.engine.home.glob("scratch/*/*"), *bench.engine.home.glob("artifacts/*")]


def test_a_file_arrives_as_a_private_copy_or_as_bytes(bench):
    spoil = {"script": 'basename "$F"; od -An -tx1 "$F"; echo spoilt > "$F"', "env": {"F": FILE}}
    run = bench.run(
        MAKE,
        {"id": "copy", "bash": spoil},
        {"id": "pipe", "bash": {"script": "od -An -tx1", "stdin": FILE}},
        output=["${{ steps.copy.output }}", "${{ steps.pipe.output }}"],
    )
    assert run.output == ["a.bin\n 61 00 ff", "61 00 ff"]
    assert list(bench.engine.home.glob("scratch/*/*")) == []


def test_a_look_alike_arrives_as_json(bench):
    bench.run(MAKE)
    copied = artifact("a.bin", b"a\0\xff", "application/octet-stream")
    config = {"script": 'echo "[$F, $(cat)]"', "parse": "json"}
    config |= {"env": {"F": "${{ inputs.x }}"}, "stdin": "${{ inputs.x }}"}
    assert bench.output(config, {"x": copied}) == [copied, copied]


def test_only_regular_files_are_kept_and_no_link_is_followed(bench):
    (bench.folder / "private.txt").write_text("private")
    links = f"ln -s {bench.folder}/private.txt link; ln -s {bench.folder} folder; mkfifo pipe"
    run = left(bench, f"mkdir sub; printf x > sub/x.txt; : > .empty.txt; {links}; chmod 500 sub")
    assert run.output == {"sub/x.txt": artifact("sub/x.txt", "x"), ".empty.txt": artifact(".empty.txt", "")}
    [remark] = bench.step(run)["notes"]
    assert remark["data"] == "Only regular files are kept as artifacts, so not folder, link and pipe."
    assert (bench.folder / "private.txt").exists() and not list(bench.engine.home.glob("scratch/*/*"))


@pytest.mark.parametrize("script", ['rmdir "$PWD"', 'rmdir "$PWD"; ln -s "$OLDPWD" "$PWD"'])
def test_a_script_may_remove_or_replace_the_folder(bench, script):
    assert left(bench, script).output == {}
    assert leftovers(bench) == [] and (bench.folder / "flow.json").exists()


def test_odd_names_are_made_safe_and_no_file_is_lost(bench):
    run = left(bench, r"echo 1 > $'a\nb'; echo 2 > $'a\eb'; echo 3 > $'\xff'; echo 4 > '-é $(x).txt'")
    assert sorted(run.output) == ["-é $(x).txt", "_", "a_b", "a_b-2"]


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        ("echo > a; exit 1", "script_failed", "exited with code 1"),
        ("echo > a; truncate -s 3G big", "limit_exceeded", "big is larger than the limit of 2 GiB"),
        ("touch $(seq 1001)", "limit_exceeded", "more files than the limit of 1,000"),
    ],
)
def test_a_failure_leaves_nothing_behind(bench, script, code, words):
    failure = left(bench, script).failure
    assert failure["code"] == code and words in failure["cause"] and leftovers(bench) == []


def test_a_write_whose_files_cannot_be_kept_is_done_and_not_repeated(bench):
    run = bench.bash('echo >> count; truncate -s 3G "$WHYFLOW_ARTIFACTS/big"', retry=2)
    assert (run.status, bench.ledger(run), (bench.folder / "count").read_text()) == ("failed", ["done"], "\n")


def test_a_script_never_sees_the_end_of_a_damaged_stdin(bench):
    make = {"id": "make", "bash": 'head -c 2500000 /dev/zero > "$WHYFLOW_ARTIFACTS/a.bin"'}
    spoil = f"printf xxxx | dd of=$(echo {bench.engine.home}/artifacts/*) bs=1 seek=2200000 conv=notrunc"
    read = {"script": "cat > /dev/null; touch whole", "stdin": FILE}
    run = bench.run(make, {"id": "spoil", "bash": spoil}, {"id": "read", "effect": "read", "bash": read})
    assert run.failure["code"] == "artifact_missing" and not os.path.exists(bench.folder / "whole")


def listed(bench, run, **how):
    return [each["name"] for each in bench.engine.artifacts(run.id, **how)]


@pytest.mark.parametrize(
    "writing",
    [
        'echo "token $T"',
        'echo "ada:$T" | base64',
        r"""printf '\377%s' "$T" """,
        'head -c 1048570 /dev/zero; echo "$T"',
        'echo "$INHERITED_TOKEN"',
    ],
)
def test_a_file_with_a_secret_goes_to_steps_and_not_to_people(bench, monkeypatch, writing):
    monkeypatch.setenv("CRM", "s3cr3t-4f9a17")
    monkeypatch.setenv("INHERITED_TOKEN", "9b1c77e0d2aa41")
    script = f'cd "$WHYFLOW_ARTIFACTS"; echo plain > b.txt; ({writing}) > a.bin; cksum < a.bin'
    run = bench.run(
        {"id": "make", "bash": {"script": script, "env": {"T": "${{ secrets.CRM }}"}}},
        {"id": "use", "bash": {"script": "cksum", "stdin": FILE}},
        output="${{ steps.use.output == steps.make.output }}",
    )
    assert (run.output, listed(bench, run)) == (True, ["b.txt"])
    assert "a secret or a masked value in a.bin" in str(bench.engine.step_report(run.id, "make"))
    with pytest.raises(whyflow.NotFound):
        bench.engine.open_artifact(run.id, "make", "a.bin")
    assert listed(bench, run, reveal=True) == ["a.bin", "b.txt"]


def test_a_masked_file_stays_so_in_a_child_a_retry_and_under_a_business_key(bench, monkeypatch):
    monkeypatch.setenv("CRM", "s3cr3t-4f9a17")
    child = "name: child\ninputs: {file: {format: file}}\nsteps: [{id: a, set: 1}]"
    (bench.folder / "child.yaml").write_text(child)
    make = {"script": 'echo "$T" > "$WHYFLOW_ARTIFACTS/a.bin"', "env": {"T": "${{ secrets.CRM }}"}}
    steps = [
        {"id": "make", "bash": make, "idempotency_key": "once"},
        {"id": "pass", "workflow": {"file": "child.yaml", "inputs": {"file": FILE}}},
        {"id": "stop", "bash": "false", "effect": "none"},
    ]
    bench.engine.retry(bench.run(*steps).id)
    bench.run(*steps)
    runs = [bench.engine.get(each["id"]) for each in bench.engine.runs()]
    assert [(listed(bench, run), listed(bench, run, reveal=True)) for run in runs] == [([], ["a.bin"])] * 5


def test_masked_values_mask_a_file_and_a_short_secret_does_not(bench, monkeypatch):
    monkeypatch.setenv("PIN", "1234")
    script = 'cd "$WHYFLOW_ARTIFACTS"; echo "$A" > mail; seq 2000 > numbers; echo "password=$N" > sample'
    env = {"A": "${{ steps.find.output }}", "P": "${{ secrets.PIN }}", "N": "9a8b7c6d5e"}
    run = bench.run(
        {"id": "find", "bash": "echo ada@example.com", "mask": {"presets": ["email"]}},
        {"id": "make", "bash": {"script": script, "env": env}},
        {"id": "own", "bash": 'seq -f C-%g 7 > "$WHYFLOW_ARTIFACTS/ids"', "mask": {"patterns": ["C-7"]}},
    )
    assert listed(bench, run) == ["numbers", "sample"]
