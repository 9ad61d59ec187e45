import pytest

from egzsl_daemon import limits
from egzsl_daemon.cli.regions import read_clock, read_regions
from egzsl_daemon.errors import UserError
from egzsl_daemon.messages.commands import Region

HEADER = "name,left,top,right,bottom\n"
REGIONS = {"bay 1": Region((0.25, 0, 0.5, 0.5), ("car", "empty")), "07": Region((0.5, 0.5, 1, 1))}


def read(tmp_path, text, size=None, name="regions.csv", options=()):
    (tmp_path / name).write_bytes(text.encode())
    return read_regions(options, tmp_path / name, size)


@pytest.mark.parametrize(
    "text",
    [
        'name,left,top,right,bottom,classes\nbay 1,0.25,0,0.5,0.5,"car,empty"\n07,.5,.5,1,1\n',
        "\ufeffsep=;\r\nCar park;;\r\nName;Left;Top;Right;Bottom;Classes;\r\n;;;\r\n"
        "bay\xa01;0,25;0;0,5;0,5;car, empty;\r\n07;0,5;0,5;1;1;;\r\n",
        "classes\tbottom\tright\ttop\tleft\tname\tnote\n"
        "car,empty\t50%\t50 %\t0%\t25%\tbay 1\tnew\n\t1\t1\t5E-01\t0.5\t07\n",
    ],
)
def test_regions_come_from_csv_as_spreadsheets_save_it(tmp_path, text):
    assert read(tmp_path, text) == REGIONS


def test_regions_come_from_json_and_options_together(tmp_path):
    text = '{"bay 1": {"box": [0.25, 0, 0.5, 0.5], "classes": ["car", "empty"]}}'

    assert read(tmp_path, text, name="a.JSON", options=["07=0.5,0.5,1,1"]) == REGIONS


def test_boxes_may_be_in_pixels(tmp_path):
    assert read(tmp_path, HEADER + "07,960,540,1920,1080", "1920x1080") == {"07": REGIONS["07"]}


@pytest.mark.parametrize(
    ("rows", "size", "why"),
    [
        ("a,10,20,300,400", None, "line 2: .* --pixels 1920x1080"),
        ("a,10,20,700,400", "640x480", "does not lie within 640x480"),
        ("a,0,0,0.5,1", "640x480", "in fractions already"),
        ("a,1.200,0,1300,400", "1920x1080", "plain number"),
        ("a,0,0,1,1", "big", "such as 1920x1080"),
        ("a,0,0,1,1\na,0,0,1,1", None, "line 3: there is a region named 'a' already"),
        ("a,0.5,0,0.2,1", None, "line 2: a box is left, top, right, bottom"),
        ("a,0,0,nan,1", None, "right must be a number"),
        ("a,0,0,1", None, "bottom must be a number"),
        (",0,0,1,1", None, "has no name"),
        ("", None, "lists no regions"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, rows, size, why):
    with pytest.raises(UserError, match=why):
        read(tmp_path, HEADER + rows, size)


def test_the_clocks_box_is_read_as_a_regions_is():
    assert read_clock("0,0,480,54", "1920x1080") == (0, 0, 0.25, 0.05)
    with pytest.raises(UserError, match=r"--clock: .* not in fractions"):
        read_clock("0,0,480,54", None)


def test_the_limit_is_256(tmp_path):
    rows = [f"{number},0,0,1,1\n" for number in range(257)]

    assert len(read(tmp_path, HEADER + "".join(rows[:-1]))) == limits.REGIONS == 256
    with pytest.raises(UserError, match="257 regions are given"):
        read(tmp_path, HEADER + "".join(rows))
