"""Changes to part of a camera's set-up."""

from typing import Any

from msgspec import UNSET, structs

from egzsl_daemon import limits
from egzsl_daemon.errors import BadInputError
from egzsl_daemon.messages.commands import CameraSetup, Patch, Region, RegionParts, SetupParts
from egzsl_daemon.text import class_key


def patched(setup: CameraSetup, patch: Patch) -> CameraSetup:
    _expect(setup, patch.expect)
    regions = dict(setup.regions)
    for name, parts in patch.set.regions.items():
        if name not in regions and (parts is None or parts.box is UNSET):
            raise BadInputError(f"the camera has no region named {name!r}")
        if parts is None:
            del regions[name]
        else:
            before = structs.asdict(regions[name]) if name in regions else {}
            regions[name] = Region(**before | _stated(parts))
    if len(regions) > limits.REGIONS:
        raise BadInputError(f"a camera may have {limits.REGIONS} regions at most")
    return structs.replace(setup, **_stated(patch.set) | {"regions": regions})


def with_class_renamed(setup: CameraSetup, old_key: str, name: str) -> CameraSetup:
    def renamed(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(name if class_key(each) == old_key else each for each in names)

    regions = {key: Region(each.box, renamed(each.classes)) for key, each in setup.regions.items()}
    return structs.replace(setup, classes=renamed(setup.classes), regions=regions)


def _expect(setup: CameraSetup, expected: SetupParts) -> None:
    if not _holds(expected, setup):
        raise BadInputError("the camera's set-up has been changed meanwhile")
    for name, parts in expected.regions.items():
        region = setup.regions.get(name)
        if parts is None and region is not None:
            raise BadInputError(f"there is a region named {name!r} already")
        if parts is not None and (region is None or not _holds(parts, region)):
            what = "changed" if region else "deleted or renamed"
            raise BadInputError(f"the region {name!r} has been {what} meanwhile")


def _holds(parts: SetupParts | RegionParts, whole: CameraSetup | Region) -> bool:
    def comparable(name: str, value: Any) -> object:
        return set(map(class_key, value or ())) if name == "classes" else value

    return all(
        comparable(name, value) == comparable(name, getattr(whole, name))
        for name, value in _stated(parts).items()
    )


def _stated(parts: SetupParts | RegionParts) -> dict[str, Any]:
    return {k: v for k, v in structs.asdict(parts).items() if v is not UNSET and k != "regions"}
