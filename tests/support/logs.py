"""Random labels logs, in which every kind of record meets every other."""

from egzsl_daemon.messages.commands import Close, Forget, Relabel, Remove, Rename, Undo


def random_log(chance, length, teaching, shots="123456"):
    """`teaching(name, shot, lesson)` makes a label."""

    def record(offset):
        name, other, shot = chance.choice("abcd"), chance.choice("abcd"), chance.choice(shots)
        lesson = chance.choice("xy")
        if chance.random() < 0.65:
            return teaching(name, chance.choice([shot] * 4 + [None]), chance.choice([None, lesson]))
        closes = [Close({0: max(0, offset - chance.randrange(4))})] * 5 + [Close(lesson=lesson)]
        undos = [Undo(), Undo(chance.randrange(9)), Undo(lesson=lesson)]
        others = [Rename(name, other), Forget(name), Remove(shot), Relabel(shot, name)]
        return chance.choice(closes + undos + others)

    return [record(offset) for offset in range(length)]
