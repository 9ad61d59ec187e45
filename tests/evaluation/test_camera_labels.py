import pytest

from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.cameras.sets import read_sets, usual_classes

HEADER = "file,camera,seconds,label\n"
PLAIN = HEADER + 'in/a.jpg,gate,0.5,empty drive\nin/b.jpg,gate,1200.25,"van, white"\n'


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abc":
        (tmp_path / f"in/{name}.jpg").touch()

    def read(text):
        (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_sets([tmp_path])

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("/", "\\").replace("\n", ",,\n") + ",,,,,\n\n",
        "sep=;\nFile;Camera;Seconds;Label\nin/a.jpg;gate;0,5;empty drive\n"
        "in/b.jpg;gate;1200,25;van, white",
        "Our drive\n\nlabel \tnote\tfile\tseconds\tcamera\n"
        "van, white\tlate\tin/b.jpg\t1200.25\tgate\n"
        " empty  drive\t\tin/a.jpg\t.5\tgate\n",
    ],
    ids=["plain", "excel", "padded", "semicolons", "titled and sorted otherwise"],
)
def test_labels_are_read_however_a_spreadsheet_saved_them(read, tmp_path, text):
    (files,) = read(text).values()
    assert [(file.path, file.camera, file.seconds, file.label) for file in files] == [
        (tmp_path / "in/a.jpg", "gate", 0.5, "empty drive"),
        (tmp_path / "in/b.jpg", "gate", 1200.25, "van, white"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header line"),
        (PLAIN.replace("camera", "cam"), "all of the columns file,camera,seconds,label"),
        (HEADER, "lists no frames"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        (PLAIN.encode("utf-16-le"), "not UTF-8"),
        (PLAIN.replace("label", "label,Label"), "more than one column named 'label'"),
        (PLAIN.replace('"', ""), "line 3: it has more cells than the header"),
        (PLAIN.replace("empty", '"empty').replace('"van, white"', "van"), "a cell spans lines"),
        (PLAIN + "in/c.jpg,gate,3", "line 4: the label cell is empty"),
        (PLAIN + "in/d.jpg,gate,3,van", "line 4: there is no file 'in/d.jpg'"),
        (PLAIN + "in/a.jpg,gate,3,van", "line 4: 'in/a.jpg' is on line 2 too"),
        (PLAIN + "in/c.jpg,gate,12:30,van", "line 4: seconds must be .* not '12:30'"),
        (PLAIN + 'in/c.jpg,gate,"1,200",van', "line 4: seconds must be .* not '1,200'"),
        (PLAIN + "in/c.jpg,gate,nan,van", "line 4: seconds must be"),
    ],
)
def test_a_bad_table_is_explained(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_spellings_of_a_class_are_one_class_and_the_usual_one_is_found(read, tmp_path):
    sets, name = read(PLAIN + "in/c.jpg,gate,2000,Empty Drive"), tmp_path.name
    assert [file.label for file in sets[name]] == ["empty drive", "van, white", "empty drive"]
    assert usual_classes(sets, [], needed=True) == {name: "empty drive"}
    assert usual_classes(sets, ["Van, White"], needed=True) == {name: "van, white"}
    with pytest.raises(UserError, match="no frame has that label"):
        usual_classes(sets, ["lorry"], needed=False)

    sets = read(PLAIN.replace("empty", "free"))
    assert usual_classes(sets, [], needed=False) == {}
    with pytest.raises(UserError, match="with --usual: one of 'free drive', 'van, white'"):
        usual_classes(sets, [], needed=True)
