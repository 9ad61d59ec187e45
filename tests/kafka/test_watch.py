def test_watch_shows_why_there_is_no_label(rig):
    facts = {"camera": "door", "timestamp": 0, "label": None}
    top = [{"label": "cat", "score": 0.4}]
    region = {"region": "step", "label": None, "status": "blank", "top": top}
    cat = {"track": 1798900000042, "label": "cat", "zones": ["step"]}
    shown = {
        ".predictions": {
            "door  background  [step: blank]": {"status": "background", "regions": [region]},
            "door  unknown (nearest: cat)": {"status": "unknown", "top": top},
            "door  cat 40%": {"status": "known", "label": "cat", "score": 0.4},
            "door  unknown": {"top": []},
            "door  unknown  (cat #042)": {"top": [], "objects": [cat]},
        },
        ".events": {
            "door  cat #042 began in step": {"type": "object", "phase": "began"} | cat,
            "door  cat -> blank": {"type": "label", "previous": "cat", "status": "blank"},
            "door  blank -> silent": {"type": "status", "previous": "blank", "status": "silent"},
        },
    }
    for (suffix, lines), options in zip(shown.items(), ([], ["--events"]), strict=True):
        rig.create(suffix)
        rig.send(suffix, [facts | each for each in lines.values()])

        done = rig.cli("watch", "--from", "earliest", "--count", len(lines), *options)

        assert [line.split("  ", 1)[1] for line in done.stdout.splitlines()] == list(lines)
