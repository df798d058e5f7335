"""A Griffe extension that shows a docstring's `Example:` section as code."""

import re

import griffe

EXAMPLE = re.compile(r"^Example:\n((?: {4}.*\n?|\n(?= {4}))+)", re.MULTILINE)


class ExamplesAsCode(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = EXAMPLE.sub(_fenced, obj.docstring.value)


def _fenced(example):
    return f"Example:\n    ```python\n{example[1].rstrip()}\n    ```\n"
