from tools import render


def test_only_missing_values_get_the_string_format_including_across_pages():
    glued_values = {"one": {"t": "'n/a'", "mean": "2.5"}, "two": {"t": "3.0"}}
    template = "{glue:text}`t:%s` {glue:text}`mean:.1f` {glue:text}`../notebooks/one.ipynb::t:%s`"
    text = template % (".1f", "d")
    replace_formats = render.replace_missing_value_formats
    assert replace_formats(text, "one", glued_values) == template % ("s", "s")
    assert replace_formats(text, "two", glued_values) == template % (".1f", "s")
