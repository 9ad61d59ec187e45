"""`egzsl-daemon teach`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from egzsl_daemon import limits
from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.cli import options
from egzsl_daemon.cli.terminal import percent, print_json, progress_bars, say, warn
from egzsl_daemon.errors import UserError
from egzsl_daemon.text import bounded, class_name, count

if TYPE_CHECKING:
    from egzsl_daemon.clients.lesson_plan import LessonPlan
    from egzsl_daemon.kafka.config import KafkaConfig

SHOWN = 5


@options.using(options.client_options)
def teach(
    kafka: KafkaConfig,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="A folder with a sub-folder for each class or, with --label, pictures."
        ),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            help="The class of these pictures. Alone, it adds a class by name.", metavar="NAME"
        ),
    ] = None,
    description: Annotated[
        str | None, typer.Option(help="Words about the look of the --label class.", metavar="TEXT")
    ] = None,
    background: Annotated[
        bool | None, typer.Option(help="Answer frames of the --label class as unknown.")
    ] = None,
    camera: Annotated[
        str | None, typer.Option(help="The camera that took these pictures.", metavar="NAME")
    ] = None,
    region: Annotated[
        str | None, typer.Option(help="Crop each shot as this region is cropped.", metavar="NAME")
    ] = None,
    setups: Annotated[
        Literal["add", "replace", "skip"],
        typer.Option(help="For the camera set-ups of an export. `add` keeps those that exist."),
    ] = "add",
    wait: Annotated[bool, typer.Option(help="Wait until a daemon serves the lesson.")] = True,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Say what would change, and send nothing. Give it the daemon's --model, --head "
            "and --classes.",
        ),
    ] = False,
    model: options.Model = DEFAULT_MODEL,
    head: options.Head = "linear",
    classes: options.Classes = None,
    classes_file: options.ClassesFile = None,
    json: options.Json = False,
) -> None:
    """Teach classes from labelled photos. Five of each is a good start."""
    from egzsl_daemon.clients.lesson_plan import plan_class, plan_folders
    from egzsl_daemon.kafka.admin import TopicAdmin
    from egzsl_daemon.messages.labels import Label

    options.refuse_address_as_name(camera)
    if region is not None and camera is None:
        raise UserError("--region needs --camera")
    if label is not None:
        bounded(description or "", "description", limits.DESCRIPTION_LENGTH)
        about = Label(class_name(label), None, description, background, camera, region)
        plan = plan_class(about, paths or [])
    elif paths and description is None and background is None:
        plan = plan_folders(Label("", None, camera=camera, region=region), paths)
    elif paths:
        raise UserError("--description and --background need --label")
    else:
        raise UserError("give a folder with a sub-folder for each class, or --label NAME FILE...")
    if setups == "skip":
        plan.setups.clear()
    elif setups == "add" and plan.setups:
        _keep_own_setups(kafka, plan)

    if dry_run:
        from egzsl_daemon.clients.dry_run import dry_run_report

        labels = plan.labels(TopicAdmin(kafka.cluster).largest_value(kafka.topics.labels))
        given = options.given_classes(classes, classes_file)
        report, refused = dry_run_report(kafka, labels, model, head, given)
        result: dict[str, Any] = {"sent": 0, "served": False, "session": report}
    else:
        result, refused = _send(kafka, plan, timeout if wait else None)
    result["refused"] = plan.unreadable | {plan.origins[at]: why for at, why in refused.items()}
    result["setups"] = [setup.camera for setup in plan.setups]
    for suspect in (result["session"] or {}).get("suspects", []):
        suspect["file"] = plan.files.get(suspect["shot"])
    if report := result["session"]:
        report["set_aside"] = [plan.files.get(shot, shot) for shot in report.get("set_aside", ())]
    if json:
        print_json(result)
    else:
        _tell(result, dry_run)
    if result["refused"]:
        raise UserError(f"{count(len(result['refused']), 'label')} could not be used")


def _keep_own_setups(kafka: KafkaConfig, plan: LessonPlan) -> None:
    """Regions are drawn for one camera's view, and no undo would bring them back."""
    from egzsl_daemon.clients.taught import camera_setups

    own = camera_setups(kafka)
    for setup in plan.setups:
        if own.get(setup.camera, setup) != setup:
            warn(f"{setup.camera} keeps its own set-up; `--setups replace` takes the folder's.")
    plan.setups = [setup for setup in plan.setups if setup.camera not in own]


def _send(
    kafka: KafkaConfig, plan: LessonPlan, timeout: float | None
) -> tuple[dict[str, Any], dict[int, str]]:
    from egzsl_daemon.clients.labels import LabelsClient
    from egzsl_daemon.clients.lesson_plan import send_label

    started, total = time.time(), len(plan.names) + len(plan.shots)
    client = LabelsClient(kafka, listen=timeout is not None)
    with progress_bars() as bars:
        for label in bars.track(plan.labels(client.sender.max_bytes), total, description="Sending"):
            send_label(client, label)
        for setup in plan.setups:
            plan.origins.append(f"the set-up of {setup.camera}")
            client.send(setup)
        sent = len(plan.origins)
        result: dict[str, Any] = {"sent": sent, "served": False, "session": None}
        if sent:
            client.end_session()
        if timeout is None or not sent:
            return result, {}
        learning = bars.add_task("Learning", total=sent)
        outcome = client.wait(timeout, lambda done: bars.update(learning, completed=done))
        bars.update(learning, completed=sent)
    client.close()
    event = outcome.event
    result |= {
        "served": True,
        "seconds": round(time.time() - started, 2),
        "model_version": event.model_version,
        "classes": event.classes,
        "shots": event.shots,
        "session": outcome.report,
    }
    return result, outcome.refused


def _tell(result: dict[str, Any], dry_run: bool) -> None:
    for origin, why in result["refused"].items():
        warn(f"Refused {origin}: {why}")
    report = result["session"]
    if report:
        changes = (
            f"{count(report['classes_added'], 'new class')}, "
            f"{count(report['shots_added'], 'new shot')}, {report['shots_relabelled']:,} relabelled"
        )
        if known := report.get("shots_given_a_camera"):
            changes += f", {known:,} given their camera"
        heading = "This lesson would make" if dry_run else f"Learning session {report['session']}"
        say(f"{heading}: {changes}.")
        _tell_review(report)
    elif result["served"] and not result["setups"]:
        say("Nothing was new.")
    if (cameras := result["setups"]) and (dry_run or result["served"]):
        say(f"{'It would set' if dry_run else 'Set'} up {count(len(cameras), 'camera')}.")
    if result["served"]:
        counts = f"{count(result['classes'], 'class')} and {count(result['shots'], 'shot')}"
        say(f"Now served, after {result['seconds']:.1f} s: {counts}.")
    elif result["sent"]:
        say(f"Sent {count(result['sent'], 'label')}. A daemon applies them when it reads them.")


def _tell_review(report: dict[str, Any]) -> None:
    before, after = report["accuracy_before"], report["accuracy_after"]
    if after is not None:
        was = "" if before is None else f" (before: {percent(before)})"
        say(f"Accuracy on held-out shots: {percent(after)}{was}.")
    for each in report["confusions"][:SHOWN]:
        say(
            f"  Confused: {count(each['count'], 'shot')} of {each['label']} with {each['answered']}"
        )
    for each in report["suspects"][:SHOWN]:
        shot = each["file"] or f"shot {each['shot']}"
        say(f"  Check {shot}: labelled {each['label']}, looks like {each['looks_like']}")
    for shot in report.get("set_aside", ())[:SHOWN]:
        say(f"  Set aside, as too blurred or small: {shot}")
    for sentence in report.get("advice", ())[:SHOWN]:
        say(sentence)
