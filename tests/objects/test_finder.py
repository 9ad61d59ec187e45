import cv2
import numpy as np
import pytest

from egzsl_daemon.objects.finder import Finder
from egzsl_daemon.objects.tracker import MOST_TRACKS
from support.yard import BLUE, DARK, HEIGHT, WIDTH, Yard, fractions, ground, texture, walker

CAR = {"colour": BLUE, "size": (60, 30)}
LEAVES = np.where(texture(3, 5, 1) > 0, (30, 70, 20), (150, 190, 120)).astype(np.float32)


class Camera:
    def __init__(self, rate):
        self.rate, self.yard, self.finder = rate, Yard(), Finder()
        self.now, self.cut, self.tracks = 0.0, False, set()

    def film(self, seconds, scene=lambda t: {}):
        """The sightings in each frame. `scene` gives the picture's options at a time."""
        frames = []
        for t in np.arange(1, round(seconds * self.rate) + 1) / self.rate:
            self.now += 1 / self.rate
            seen, self.cut = self.finder.see(self.yard.picture(**scene(t)), int(1000 * self.now))
            self.tracks |= {each.track for each in seen}
            frames.append(seen)
        return frames

    def park(self):
        self.film(1)
        self.film(4, lambda t: {"things": [walker(30 * t, **CAR)]})
        return walker(120, **CAR)


@pytest.fixture(params=[1, 5])
def camera(request):
    return Camera(request.param)


def shows(seen, *things):
    found = sorted(each.box for each in seen)
    wanted = sorted(tuple(fractions(thing)) for thing in things)
    return len(found) == len(wanted) and np.allclose(found, wanted, atol=0.02)


def test_a_walker_is_one_track_from_side_to_side(camera):
    camera.film(1)
    frames = camera.film(10, lambda t: {"things": [walker(28 * t)]})
    assert shows(frames[-1], walker(280))
    assert all(frames[1:])
    assert len(camera.tracks) == 1
    camera.film(4)
    assert not camera.finder.tracks


def test_two_who_cross_keep_their_tracks_and_their_boxes(camera):
    camera.film(1)
    frames = camera.film(
        10, lambda t: {"things": [walker(50 + 20 * t), walker(258 - 20 * t, 110, BLUE)]}
    )
    assert shows(frames[5 * camera.rate - 1], walker(150), walker(158, 110))
    first, last = (sorted(frames[index], key=lambda each: each.box) for index in (2, -1))
    assert [each.track for each in first] == [each.track for each in reversed(last)]
    assert len(camera.tracks) == 2


def test_a_thing_that_stops_stays_until_it_leaves_and_leaves_no_ghost(camera):
    car = camera.park()
    assert all(shows(seen, car) for seen in camera.film(20, lambda t: {"things": [car]}))
    camera.film(5, lambda t: {"things": [walker(120 + 45 * t, **CAR)]})
    assert not any(camera.film(10))
    assert len(camera.tracks) == 1


def test_a_parked_thing_outlasts_dusk_a_cloud_and_a_passer_by():
    camera = Camera(1)
    car = camera.park()
    camera.film(120, lambda t: {"things": [car], "light": 1 - t / 200})
    side = np.linspace(0, 0.5, WIDTH)[:, None]
    camera.film(200, lambda t: {"things": [car], "light": 0.4 + side * t / 200})
    light = 0.4 + side
    frames = camera.film(12, lambda t: {"things": [car, walker(22 * t)], "light": light})
    assert shows(frames[-1], car, walker(264))
    assert len(camera.tracks) == 2
    assert not any(camera.film(10, lambda t: {"light": light}))


def test_a_thing_that_is_put_down_between_frames_stays(camera):
    camera.film(2)
    parcel = walker(200, 150, DARK, (14, 14))
    assert shows(camera.film(15, lambda t: {"things": [parcel]})[-1], parcel)


def test_what_was_there_at_the_start_is_not_reported_until_it_moves(camera):
    assert not any(camera.film(5, lambda t: {"things": [walker(60, **CAR)]}))
    frames = camera.film(5, lambda t: {"things": [walker(60 + 36 * t, **CAR)]})
    assert shows(frames[-1], walker(240, **CAR))
    assert not any(camera.film(15))


def test_a_shaking_camera_shows_only_the_walker(camera):
    random = np.random.default_rng(0)
    camera.film(1)
    assert not any(camera.film(10, lambda t: {"shift": random.uniform(-6, 6, 2)}))
    camera.film(8, lambda t: {"things": [walker(30 * t)], "shift": random.uniform(-6, 6, 2)})
    (last,) = camera.film(1, lambda t: {"things": [walker(240 + 30 * t)], "shift": (9, 0)})[-1:]
    assert shows(last, walker(279))
    assert len(camera.tracks) == 1


SIDE_LIT = np.linspace(0.5, 1.6, WIDTH)[:, None]


@pytest.mark.parametrize(
    "change",
    [{"light": 0.4}, {"light": 1.7}, {"light": 0.02}, {"light": SIDE_LIT}, {"shift": (40, 25)}],
    ids=["dimmed", "brightened", "dark", "side-lit", "knocked"],
)
def test_a_sudden_change_of_the_whole_scene_shows_nothing(camera, change):
    camera.film(2)
    camera.film(12, lambda t: change)
    camera.film(12)
    assert not camera.tracks
    assert shows(camera.film(3, lambda t: {"things": [walker(30 * t)]})[-1], walker(90))


def test_a_walker_is_followed_through_the_shadows_of_clouds():
    camera, across = Camera(1), np.linspace(0, 3, WIDTH)[:, None]

    def cloudy(t):
        light = 1 - 0.45 / (1 + np.exp(-25 * np.sin(across - t / 5)))
        return {"light": light, "things": [walker(7 * t)] if t > 1 else []}

    assert shows(camera.film(40, cloudy)[-1], walker(280))
    assert len(camera.tracks) == 1


def test_another_view_altogether_is_learned_afresh(camera):
    camera.film(2)
    other = 255 - ground(1) + texture(2, 40, 60)
    camera.film(1, lambda t: {"ground": other})
    assert camera.cut
    assert not any(camera.film(8, lambda t: {"ground": other}))
    assert not camera.cut


def test_waving_leaves_make_nothing_solid(camera):
    columns, rows = np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))
    random = np.random.default_rng(0)

    def windy(t):
        x, y = (each + texture(random.integers(2**31), 30, 2.5)[..., 0] for each in (columns, rows))
        picture = camera.yard.ground.copy()
        x, y = np.float32(x.clip(0, WIDTH - 1)), np.float32(y.clip(0))
        picture[:80] = cv2.remap(LEAVES, x, y, cv2.INTER_LINEAR)[:80]
        return {"ground": picture}

    camera.film(25, windy)
    assert sum(track.solid for track in camera.tracks) <= 1
    frames = camera.film(5, lambda t: windy(t) | {"things": [walker(30 * t, 150)]})
    assert shows([each for each in frames[-1] if each.solid], walker(150, 150))


def test_a_smooth_thing_before_a_hedge_is_no_ghost(camera):
    camera.yard.ground = np.where(texture(3, 3, 1) > 0, (90, 110, 70), (220, 240, 200)).astype(
        float
    )
    camera.film(1)
    frames = camera.film(3, lambda t: {"things": [walker(40 * t, 80, (70, 50, 90), (50, 90))]})
    assert shows(frames[-1], walker(120, 80, size=(50, 90)))


def test_a_parcel_does_not_keep_the_track_of_whoever_left_it(camera):
    camera.film(1)
    (carrier,) = camera.film(3, lambda t: {"things": [walker(30 * t, size=(30, 70))]})[-1]
    parcel = walker(98, 150, DARK, (14, 14))
    seen = camera.film(15, lambda t: {"things": [parcel]})[-1]
    assert shows(seen, parcel)
    assert seen[0].track is not carrier.track


def test_a_swarm_is_cut_to_the_limit_and_says_so():
    camera = Camera(1)
    camera.film(1)
    swarm = [walker(x, y, DARK, (9, 12)) for x in range(5, 310, 22) for y in range(5, 220, 26)]
    assert len(camera.film(3, lambda t: {"things": swarm})[-1]) == MOST_TRACKS
    assert camera.cut


@pytest.mark.parametrize("timestamps", [[5] * 40, range(40_000, 0, -1000), range(0, 10**9, 10**8)])
def test_any_clock_will_do(timestamps):
    yard, finder = Yard(), Finder()
    for index, timestamp in enumerate(timestamps):
        seen, _ = finder.see(yard.picture([walker(5 * index)] if index else []), timestamp)
    assert shows(seen, walker(5 * index))


def test_the_box_where_a_camera_prints_its_time_is_ignored():
    yard, finder, digit = Yard(), Finder(), walker(10, 10, DARK, (12, 16))
    finder.see(yard.picture(), 0)
    assert finder.see(yard.picture([digit]), 1000, (0, 0, 0.2, 0.15)) == ([], False)
    assert shows(finder.see(yard.picture([digit]), 2000)[0], digit)


def test_pictures_of_any_size_and_content_are_survived():
    finder, random, now = Finder(), np.random.default_rng(0), 0
    for shape in [(1, 1), (1, 480), (480, 1), (2, 3), (9, 480), (40, 40), (120, 160)]:
        for _ in range(25):
            picture = np.full((*shape, 3), random.choice([0, 128, 128, 128, 255]), np.uint8)
            for y, x in random.integers(0, shape, (4, 2)):
                picture[y : y + random.integers(30), x : x + random.integers(30)] = random.integers(
                    256
                )
            now += int(random.choice([0, 200, 1000, 60_000]))
            for sighting in finder.see(picture, now)[0]:
                left, top, right, bottom = sighting.box
                assert 0 <= left < right <= 1
                assert 0 <= top < bottom <= 1
