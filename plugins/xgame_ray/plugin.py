"""The entry module. It imports nothing heavy."""

from xgame import Entry, hookimpl


@hookimpl
def xgame_executors() -> list[Entry]:
    return [Entry("ray", "xgame_ray._executor:Ray", "Ray actors, for --workers and --ray.")]
