"""Builds pprof files, field by field."""

from wire import message, packed

SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
DROP_FRAMES, KEEP_FRAMES, PERIOD, COMMENT, DEFAULT_TYPE = 7, 8, 12, 13, 14


class Pprof:
    """A file as a list of fields, to which tests add."""

    def __init__(self, *types):
        self.strings, self.fields, self.locations = [""], [], {}
        for name, unit in types or [("samples", "count")]:
            self.add(SAMPLE_TYPE, {1: self.string(name), 2: self.string(unit)})

    def add(self, number, value):
        self.fields.append(message({number: value}))
        return self

    def string(self, text):
        if text not in self.strings:
            self.strings.append(text)
        return self.strings.index(text)

    def location(self, name, id_=None):
        if name not in self.locations:
            self.locations[name] = id_ = id_ or len(self.locations) + 1
            self.add(FUNCTION, {1: id_, 2: self.string(name)})
            self.add(LOCATION, {1: id_, 4: {1: id_}})
        return self.locations[name]

    def sample(self, stack, *values, labels=(), encode=packed):
        ids = [self.location(name) for name in reversed(stack)]
        encoded = [
            {1: self.string(key), 2: self.string(value)}
            if isinstance(value, str)
            else {1: self.string(key), 3: value}
            for key, value in labels
        ]
        return self.add(SAMPLE, {1: encode(ids), 2: encode(values), 3: encoded})

    def comment(self, text):
        return self.add(COMMENT, self.string(text))

    def __bytes__(self):
        return b"".join(self.fields) + message({STRING: self.strings})
