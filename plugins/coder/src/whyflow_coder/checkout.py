"""Filling a workspace: from the step's repository, or from the recipe of one that is gone.

A recipe has the `repository` and `base`, and the `patch` and `history` as the last finished step left them.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable

import whyflow
from whyflow import Failure
from whyflow_coder import git
from whyflow_coder.config import Coder
from whyflow_coder.notebook import Notebook


def fill(config: Coder, notebook: Notebook, remark: Callable[[str], None], ctx: whyflow.Context) -> None:
    workspace, recipe = ctx.workspace(), ctx.recipe()
    if git.was_begun(workspace):  # A copy was cut short.
        for folder in (workspace.folder, workspace.private):
            shutil.rmtree(folder)
            folder.mkdir(mode=0o700)
    if recipe:
        with_what = ", with the changes of the work that had finished" if recipe["patch"] else ""
        remark(f"The workspace is gone. It starts over from the repository{with_what}.")
    if recipe and (recipe["patch"] or not config.repository):
        _rebuild(recipe, workspace, config.session_of, ctx)
        notebook.base, notebook.history = recipe["base"], recipe["history"]
    elif config.repository:
        notebook.base = git.clone(config.repository, config.ref, None, workspace, ctx)
        ctx.keep_recipe(
            {"repository": config.repository, "base": notebook.base, "patch": None, "history": []}
        )
    else:
        message = f"The step {config.session_of} has no checkout in its workspace."
        raise Failure("workspace_missing", message, retry="never", field=("session_of",))


def keep_patch(config: Coder, ctx: whyflow.Context) -> whyflow.Json:
    """Gives the artifact, from which the workspace can then be rebuilt."""
    workspace = ctx.workspace()
    with git.patch_of(workspace).open("rb") as file:
        patch = ctx.keep_artifact("changes.patch", file, "text/x-diff")
    notebook = Notebook.of(workspace)
    # There is none in this run if another retry of its origin filled the workspace.
    recipe = ctx.recipe() or {"repository": config.repository, "base": notebook.base}
    ctx.keep_recipe(recipe | {"patch": patch, "history": notebook.history})
    return patch


def _rebuild(
    recipe: whyflow.Json, workspace: whyflow.Workspace, of: str | None, ctx: whyflow.Context
) -> None:
    """It fails rather than go on without the earlier work, which the step's patch would silently lack."""
    patch = ctx.artifact(recipe["patch"])
    try:
        if recipe["patch"] and patch is None:
            raise Failure("git_failed", "The run no longer has its patch.", retry="never")
        git.clone(recipe["repository"], recipe["base"], patch, workspace, ctx)
    except Failure as failure:
        if failure.code != "git_failed":
            raise
        raise Failure(
            "workspace_gone",
            f"The workspace is gone, and can't be rebuilt. {failure.message}",
            fix=f"Put the repository back and retry, or redo the work with --from {of or ctx.step}.",
            detail=failure.detail,
            retry=failure.retry,
        ) from None
