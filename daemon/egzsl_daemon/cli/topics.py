"""`egzsl-daemon topics`"""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from egzsl_daemon.cli import options
from egzsl_daemon.cli.files import read_table
from egzsl_daemon.cli.publish import config_path
from egzsl_daemon.cli.terminal import print_json, say

if TYPE_CHECKING:
    from egzsl_daemon.kafka.config import KafkaConfig


@options.using(options.client_options)
def topics(
    kafka: KafkaConfig,
    context: typer.Context,
    principal: Annotated[
        str, typer.Option(help="Whom the daemon signs in as.", metavar="NAME")
    ] = "User:egzsl",
    json: options.Json = False,
) -> None:
    """Print the topics, settings and least ACLs that an administrator has to provide."""
    from egzsl_daemon.kafka.topics import BROKER_DEFAULT, OPTIONAL_SETTINGS

    partitions = {t.name: t.partitions for t in kafka.topics if t.partitions != BROKER_DEFAULT}
    # History and alerts read what the daemon writes. It serves without them.
    also = {topic.name: ("READ",) for topic in (kafka.topics.predictions, kafka.topics.events)}
    if read_table(config_path(context), "cameras", dict):
        also[kafka.topics.frames.name] = ("WRITE",)
    grants = [("topic", t.name, also.get(t.name, ()) + t.rights, "literal") for t in kafka.topics]
    grants.append(("group", kafka.group, ("READ",), "literal"))
    grants.append(("group", kafka.receiver_groups, ("READ",), "prefixed"))
    if json:
        wanted = [
            {"name": t.name, "partitions": partitions.get(t.name), "settings": t.settings}
            for t in kafka.topics
        ]
        acls = [
            {"principal": principal, "resource": kind, "name": name, "operations": rights}
            | {"pattern": pattern}
            for kind, name, rights, pattern in grants
        ]
        return print_json({"topics": wanted, "optional_settings": OPTIONAL_SETTINGS, "acls": acls})
    server = ["--bootstrap-server", kafka.cluster.brokers]
    say(f"# Give {kafka.topics.frames.name} at least as many partitions as there will be replicas.")
    say(f"# Leave out any of these that the cluster refuses: {', '.join(OPTIONAL_SETTINGS)}.")
    for topic in kafka.topics:
        words = ["kafka-topics.sh", *server, "--create", "--if-not-exists", "--topic", topic.name]
        words += ["--partitions", str(topic.partitions)] if topic.name in partitions else []
        words += [f"--config={key}={value}" for key, value in topic.settings.items()]
        say(shlex.join(words))
    for kind, name, rights, pattern in grants:
        words = ["kafka-acls.sh", *server, "--add", "--allow-principal", principal]
        words += [f"--{kind}", name, *(f"--operation={right.title()}" for right in rights)]
        words += [f"--resource-pattern-type={pattern}"] if pattern != "literal" else []
        say(shlex.join(words))
    return None
