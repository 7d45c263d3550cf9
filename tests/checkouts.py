"""A project's folder for tests."""

import subprocess
import textwrap

import whyflow

SCRIPTED = """
name: {name}
steps:
  - id: work
    bash: {{script: bash ../scripts/{script}, env: {{STAGE: "${{{{ vars.stage }}}}"}}}}
    effect: none
output: ${{{{ steps.work.output }}}}
"""
SHOP = """
project: shop
workflows: [flows/]
vars: {stage: dev}
targets:
  prod: {vars: {stage: prod}}
"""


class Checkout:
    def __init__(self, root):
        self.root = root
        self.write("whyflow.yaml", SHOP)

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def scripted(self, name, script="job.sh"):
        return self.write(f"flows/{name}.yaml", SCRIPTED.format(name=name, script=script))

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(
            command, cwd=self.root, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self):
        self.git("init", "--quiet")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-gpg-sign", "--message", "Change")
        return self.git("rev-parse", "HEAD")

    def bundle(self, target=None):
        return whyflow.gather_project([self.root], target)
