"""A run can open every file that it was given."""


def files_are_whole(history):
    for at, entry in enumerate(history.trace):
        # A frozen worker may wake in a run that has long been deleted.
        if entry["type"] == "opened" and not entry["whole"] and entry["run"] in history.last:
            yield "file_lost", f"Run {entry['run']} could not open {entry['name']} (#{at})."


CHECKS = (files_are_whole,)
