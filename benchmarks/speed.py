"""The daemon and its peers side by side, Kafka to Kafka, in interleaved rounds.

pip install '.[dev,benchmarks]'
python benchmarks/speed.py --photos FOLDER --clips FOLDER [frames clips feed embeddings ...]
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path

import psutil
from confluent_kafka import Consumer, TopicPartition
from harness import arena, embedding_messages, full_hd_frames

from egzsl_daemon.choices import DEFAULT_MODEL
from egzsl_daemon.encoder.image import ImageEncoder
from egzsl_daemon.encoder.models import resolve_model
from egzsl_daemon.media.decode import read_pixels
from egzsl_daemon.media.video import Recording
from egzsl_export.exporter import write_folder
from support.models import tiny_source
from support.rig import until

median = statistics.median


def repeated(values, count):
    return list(itertools.islice(itertools.cycle(values), count))


def race(contenders, values, options, batch=8, **sending):
    """Each round gives each contender about `--seconds` of work. Ratios are to the first."""
    sizes = {}
    for name, contender in contenders.items():
        contender.rate(repeated(values, batch), **sending)  # it starts, joins and warms up
        rate = contender.rate(repeated(values, batch), **sending)
        sizes[name] = batch * max(1, round(rate * options.seconds / batch))
    rounds = [
        {
            name: each.rate(repeated(values, sizes[name]), **sending)
            for name, each in contenders.items()
        }
        for _ in range(options.rounds)
    ]
    first = next(iter(contenders))
    for name in contenders:
        ratio = median(rates[first] / rates[name] for rates in rounds)
        every = ", ".join(f"{rates[name]:.1f}" for rates in rounds)
        rate = median(rates[name] for rates in rounds)
        print(f"  {name:20} {rate:9.1f}/s  {first} is {ratio:.2f}x  ({every})")


def frames(field, options):
    """Distinct 1080p JPEGs."""
    contenders = {"daemon": field.daemon()} | {name: field.peer(name) for name in options.peers}
    race(contenders, full_hd_frames(options.photos, 32), options, key="camera")


def head(field, options):
    """Distinct 1080p JPEGs, to a camera with a head of its own and to one without."""
    images = full_hd_frames(options.photos, 32 + 24)
    contenders = {"with a head": field.daemon(), "without": field.daemon()}
    rig, daemon = contenders["with a head"].rig, contenders["with a head"].daemon
    for name, shots in (("open", images[32::2]), ("shut", images[33::2])):
        rig.send(".labels", shots, headers={"label": name, "camera": "camera"})
    until(lambda: daemon.classes().get("shut") == 12)
    race(contenders, images[:32], options, key="camera")
    assert rig.read_json(".predictions")[-1].get("anomaly") is not None


def clips(field, options):
    """Fixed-camera clips, whole and at their own frame rate, a third in each round."""
    daemon, peer = field.daemon(), field.peer(options.fastest)
    ratios = []
    for path in sorted(options.clips.glob("*.mp4")):
        stills = list(Recording(str(path)).stills(None))
        images, start = [still.jpeg for still in stills], time.time() - 3600
        stamps = [int(1000 * (start + still.seconds)) for still in stills]
        peer.rate(images[:8])
        before, ours, theirs = daemon.daemon.metric("egzsl_frames_reused_total"), [], []
        third = -(-len(images) // 3)
        for at in range(0, len(images), third):
            ours.append(
                daemon.rate(images[at : at + third], stamps[at : at + third], key=path.stem)
            )
            theirs.append(peer.rate(images[at : at + 24]))  # its rate is the same for any frames
        reused = (daemon.daemon.metric("egzsl_frames_reused_total") - before) / len(images)
        rate = statistics.harmonic_mean(ours)
        ratios.append(rate / median(theirs))
        print(f"  {path.stem:30} {rate:.1f}/s, {reused:.0%} reused; peer {median(theirs):.1f}/s")
    print(f"  the daemon is {statistics.mean(ratios):.2f}x {options.fastest}, on average")


def feed(field, options):
    """All but the encoder. The daemon runs a token-sized one, and the peer none at all."""
    vision = {"image_size": 224, "patch_size": 32, "width": 32, "layers": 1}
    model = write_folder(tiny_source(dimension=512, vision=vision), field.folder / "token").path
    contenders = {"daemon": field.daemon(model=model), "peer": field.peer("no-encoder")}
    race(contenders, full_hd_frames(options.photos, 32), options, batch=64, key="camera")


def embeddings(field, options):
    """Embedding messages."""
    model = write_folder(tiny_source(dimension=512), field.folder / "wide").path
    contenders = {
        "100 classes": field.daemon(model=model),
        "1,000 classes": field.daemon(model=model, classes=1000),
        "bare loop, json": field.peer("bare-json"),
        "bare loop, msgspec": field.peer("bare-msgspec"),
    }
    messages = embedding_messages(contenders["100 classes"].rig, 20_000, looks=100)
    race(contenders, messages, options, batch=5_000)


def latency(field, options):
    """A lone 1080p frame, against decoding and encoding it in this process."""
    daemon, images = field.daemon(), full_hd_frames(options.photos, 32)
    folder = resolve_model(DEFAULT_MODEL)
    encoder, rig = ImageEncoder(folder), daemon.rig
    daemon.rate(images[:8])
    listener = Consumer({"bootstrap.servers": rig.broker.address, "group.id": "listener"})
    listener.assign([TopicPartition(f"{rig.topic}.predictions", 0, daemon.answered())])
    through_kafka, alone = [], []
    for image in images:
        time.sleep(0.1)
        started = time.perf_counter()
        rig.send("", [image], key="camera")
        listener.poll(60)
        through_kafka.append(time.perf_counter() - started)
        time.sleep(0.1)
        started = time.perf_counter()
        encoder.encode(read_pixels(image, folder.manifest.image_size)[None])
        alone.append(time.perf_counter() - started)
    ours, floor = median(through_kafka), median(alone)
    print(f"  {1000 * ours:.0f} ms against {1000 * floor:.0f} ms: {ours / floor:.2f}x")


def footprint(field, options):
    """From a warm start to the first prediction; then memory after 32 frames, and idle CPU."""
    images, daemon, figures = full_hd_frames(options.photos, 32), field.daemon(), {}
    daemon.rate(images[:8])
    for _, name in itertools.product(range(options.rounds), ("daemon", "torch-fp32")):
        if name == "daemon":
            daemon.daemon.stop()
            contender, started = daemon, time.perf_counter()
            daemon.daemon = daemon.rig.start(wait=False)
            daemon.process = daemon.daemon.process
        else:
            contender, started = field.peer(name), time.perf_counter()
        goal = contender.answered() + 1
        contender.rig.send("", images[:1])
        contender.wait_for(goal)
        seconds, process = time.perf_counter() - started, psutil.Process(contender.process.pid)
        contender.rate(images, key="camera")
        figures.setdefault(name, []).append((seconds, process.memory_info().rss / 2**20))
        if name != "daemon":
            process.kill()
    for name, runs in figures.items():
        seconds, memory = map(median, zip(*runs, strict=True))
        print(f"  {name:12} starts in {seconds:.2f} s and holds {memory:.0f} MiB")
    print(f"  the idle daemon uses {psutil.Process(daemon.process.pid).cpu_percent(20)}% of a core")


def main():
    parts = {f.__name__: f for f in (frames, head, clips, feed, embeddings, latency, footprint)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--photos", type=Path, required=True, help="any folder of photos")
    parser.add_argument("--clips", type=Path, help="a folder of fixed-camera MP4 files")
    parser.add_argument(
        "--peers",
        type=lambda names: names.split(","),
        default="torch-fp32,torch-bf16,onnx,openvino",
        help="on a GPU: torch-fp16",
    )
    parser.add_argument("--fastest", default="openvino", help="the peer to race on the clips")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=6)
    options = parser.parse_args()
    for name in options.parts:
        print(parts[name].__doc__, flush=True)
        with arena() as field:
            parts[name](field, options)


if __name__ == "__main__":
    main()
