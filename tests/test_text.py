import io
import shlex

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from perfcore.text import chart_label, command, csv_bytes, listed, markdown, one_line


def test_markdown_escapes_everything_that_it_could_read_as_markup():
    assert markdown("**a** [b](c) <i>$x$").replace("\u2060", "") == r"\*\*a\*\* \[b\]\(c\) \<i\>\$x\$"
    assert markdown("a\n# b") == r"a \# b"


def test_chart_labels_hold_no_tags_or_template_fields():
    assert chart_label("<a href='x'>%{y}&") == "&lt;a href='x'&gt;&#37;{y}&amp;"


@given(st.lists(st.text(), min_size=1))
def test_a_shell_reads_a_command_back_as_the_same_words(words):
    assert shlex.split(command(*words)) == [one_line(word) for word in words]


def test_csv_downloads_hold_no_formula_and_keep_negative_numbers():
    table = pd.DataFrame({"=app": ["=1+1", " @x", "-2+3", "plain"], "change": [-1.5, 0, 1, 2]})
    read = pd.read_csv(io.BytesIO(csv_bytes(table)))
    assert read["'=app"].tolist() == ["'=1+1", "' @x", "'-2+3", "plain"]
    assert read["change"].tolist() == [-1.5, 0, 1, 2]


def test_lists_read_as_a_sentence():
    assert [listed(names) for names in ([], "a", "ab", "abc")] == ["none", "a", "a and b", "a, b and c"]
    assert listed("abcde", "or", most=3) == "a, b or 3 more"
