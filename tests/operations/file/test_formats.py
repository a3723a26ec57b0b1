import csv
import json
from datetime import date
from decimal import Decimal
from io import StringIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from operations.file.errors import FileFault
from operations.file.formats import Options
from tests.operations.file.formats import open_format

PEOPLE = [{"name": "Zoë", "zip": "01234"}, {"name": "Bo", "zip": "9"}]


def read(name, content, **options):
    format = open_format(name, Options(**options))
    data = format.parse(format.text_of(content if isinstance(content, bytes) else content.encode()))
    format.refuse_doubtful(data)
    return data


def written(name, content, **options):
    return b"".join(open_format(name, Options(**options)).write(content)).decode()


@pytest.mark.parametrize(
    "text",
    [
        "name,zip\nZoë,01234\nBo,9\n",
        "\ufeffname,zip\r\nZoë,01234\r\n\r\nBo,9\r\n\r\n",
        "name,zip\rZoë,01234\rBo,9",
        "\n;\nname;zip\n\nZoë;01234\n ; \nBo;9\n;\n",
        'name\tzip\n"Zoë"\t01234\nBo\t9',
        '"name";"zip"\n"Zoë";"01234"\n"Bo";"9"\n',
        "\ufeffsep=|\r\nname|zip\r\nZoë|01234\r\nBo|9\r\n",
        "name,zip,,\nZoë,01234,,\nBo,9\n",
        ",name,zip\n,Zoë,01234\n,Bo,9,\n",
        'name, zip\nZoë, "01234"\nBo, 9\n',
        "name, zip\nZoë, 01234\nBo, 9\n",
        " name ,zip \nZoë,01234\nBo,9\n",
    ],
)
def test_csv_as_it_is_saved(text):
    assert read("csv", text) == PEOPLE


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("item;price\ntea;1,5\nsalt;2,5\n", [{"item": "tea", "price": "1,5"}, {"item": "salt", "price": "2,5"}]),
        ("item;price, net\ntea;1\n", [{"item": "tea", "price, net": "1"}]),
        ('"a;b",c\n"x ""y""\nz",5" disk\n', [{"a;b": 'x "y"\nz', "c": '5" disk'}]),
        ('a,b,c\n1, "x, y",2\n3,  "z", 4\n', [{"a": "1", "b": "x, y", "c": "2"}, {"a": "3", "b": "z", "c": "4"}]),
        ('a,b\n"x, ""y"", z", 2\n', [{"a": 'x, "y", z', "b": " 2"}]),
        ("a,b\n'x,y'\n", [{"a": "'x", "b": "y'"}]),
        ('name\n"Lee, Kim"\n\nBo\nAl\n', [{"name": "Lee, Kim"}, {"name": "Bo"}, {"name": "Al"}]),
        pytest.param("a,b\n1," + "x" * 300_000, [{"a": "1", "b": "x" * 300_000}], id="long cell"),
        ('a\tb\n"Big" box\t"x\t""y"" z\n"\n', [{"a": '"Big" box', "b": 'x\t"y" z\n'}]),
        ('"a" b\tc\r\n5" disk\t"A" or "B"\r\n', [{'"a" b': '5" disk', "c": '"A" or "B"'}]),
        ("a,b\n", []),
        ("", []),
    ],
)
def test_csv_values(text, rows):
    assert read("csv", text) == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 cells, but the header at line 1 has 2"),
        ("a,b\n1,2\n3\n", "line 3 has 1 cell,"),
        ('a,b,c\n1, "x, y"\n', "line 2 has 2 cells"),
        ("a,b,a\n1,2,3\n", 'two columns called "a"'),
        ("a,,c\n1,2,3\n", "column 2 has a value at line 2, but no name"),
        ("Report,\nname,zip\nZoë,01234\n", "skip_lines"),
        ("Report\nname;zip\nZoë;01234\n", "semicolons.*skip_lines"),
        ("Report\n\nemail\na@example.com\n", "title.*skip_lines"),
        ('Report\n""\nemail\na@example.com\n', "title.*skip_lines"),
        ("# Exported today\nemail\na@example.com\n", "title.*skip_lines"),
        ("a|b\n1|2\n", '"delimiter"'),
        ("a,b;c\n1,2;3\n", "commas or by semicolons"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3 has a quote that is never closed"),
        ('a,b\n"x" y,2\n', "line 2 has a quote that is followed"),
        ('a\tb\n"open\t1\n2\t"Big" box\n', "line 2 has a quote that is followed"),
        ('a\tb\n"Big" box\t1\n2\n', "line 3 has 1 cell"),
        ("a,b\r\n1,2\r\n3,x\0y\r\n", "line 3 has a NUL character.*remove it$"),
        ("a,b\r1,2\r3,x\0y\r", "line 3 has a NUL character"),
        ("name\nZoë\n".encode("cp1252"), 'line 2 is not utf-8 text.*"encoding"'),
        ("name\nZoë\n".encode("utf-16"), '"encoding"'),
        ("name\nBo\n".encode("utf-16-le"), '"encoding"'),
    ],
)
def test_csv_that_could_be_misread_is_refused(content, cause):
    with pytest.raises(FileFault, match=cause):
        read("csv", content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Report\n\nname;zip\nZoë;01234\nBo;9\n", {"skip_lines": 1}),
        ("Zoë,01234\nBo,9\n", {"columns": ["name", "zip"]}),
        ("x,x\nZoë,01234\nBo,9\n", {"columns": ["name", "zip"], "skip_lines": 1}),
        ("name|zip\nZoë|01234\nBo|9\n", {"delimiter": "|"}),
        ("name\tzip\nZoë\t01234\nBo\t9\n".encode("utf-16"), {"encoding": "utf-16"}),
        ("name,zip\nZoë,01234\nBo,9\n".encode("cp1252"), {"encoding": "windows-1252"}),
    ],
)
def test_settings_say_how_to_read_csv(content, options):
    assert read("csv", content, **options) == PEOPLE


def test_written_text_is_no_formula_and_numbers_stay_numbers():
    cells = [
        "=1+1",
        "+1+1",
        "-2+3",
        "@x",
        " =1",
        "\tx",
        "a=b",
        -5,
        -0.5,
        Decimal("-1.10"),
        None,
        True,
        date(2025, 1, 2),
    ]
    text = written("csv", [{"=name": cell, "n": 1} for cell in cells])
    assert [row[0] for row in csv.reader(StringIO(text))] == [
        *("'=name", "'=1+1", "'+1+1", "'-2+3", "'@x", "' =1", "'\tx", "a=b"),
        *("-5", "-0.5", "-1.10", "", "true", "2025-01-02"),
    ]


@pytest.mark.parametrize("cell", ["-5.20", "+1", "-.5", "-5,20", "-1,234.50", "-1e-3", "+49 30 1234", "+ 1 555"])
def test_a_number_in_text_is_written_as_it_is(cell):
    assert read("csv", written("csv", {"a": cell, "b": "x"})) == [{"a": cell, "b": "x"}]


@pytest.mark.parametrize("cell", ["-1-1", "+1 (2)", "-A1", "-1e1+cmd|x", "+1\n=2", "-5 -5", "\t-5"])
def test_more_than_a_number_is_no_formula(cell):
    assert read("csv", written("csv", {"a": cell, "b": "x"}))[0]["a"] == "'" + cell


def test_small_and_long_numbers_keep_their_digits():
    text = '{"a":0.00000001,"b":2345678901.1234567891}'
    assert written("csv", read("json", text)) == "a,b\r\n0.00000001,2345678901.1234567891\r\n"
    assert written("csv", {"a": Decimal("1E-8")}) == "a\r\n0.00000001\r\n"
    for name in ("json", "jsonl"):
        assert json.loads(written(name, read(name, text)), parse_float=Decimal) == json.loads(text, parse_float=Decimal)


@pytest.mark.parametrize(
    "text",
    [
        "item,qty\ntea,2\nmilk,3\nTotal,5\n",
        "item,qty\ntea,2\nGrand total:,2\n",
        "id;item;price\n1;tea;1.200,50 €\n2;milk;-0,25 €\n;Summe;1.200,25 €\n",
        "item,price\ntea,0.33\nmilk,0.33\noil,0.33\n,1.00\n",
    ],
)
def test_a_row_of_totals_is_not_taken_for_a_record(text):
    with pytest.raises(FileFault, match=r'totals of the others.*"skip_last: 1"'):
        read("csv", text)
    everything = read("csv", text, skip_last=0)
    assert len(everything) == text.count("\n") - 1
    assert read("csv", text, skip_last=1) == everything[:-1]


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n1,Ann\n2,Bob\n3,Total\n",
        "name,n\na,1\nb,4\nTotal Energies,5\n",
        "name,n\nShell,2\nEsso,3\nTotal,4\n",
        "name,n\na,1\nb,2\nc,3\n",
        "name,n\na,0\nTotal,0\n",
        "a,n\nx,1\n,1\n",
    ],
)
def test_a_last_record_that_only_resembles_totals_is_read(text):
    assert len(read("csv", text)) == text.count("\n") - 1


def test_notes_below_a_table_can_be_left_out():
    assert read("csv", "name,zip\nZoë,01234\nBo,9\n\nMade by the shop\n\n", skip_last=1) == PEOPLE
    with pytest.raises(FileFault, match="line 2 has 1 cell"):
        read("csv", "name,zip\nZoë\nBo,9\nMade by the shop\n", skip_last=1)


@pytest.mark.parametrize(
    ("label", "text", "codec"),
    [
        ("iso-8859-1", "5 €", "cp1252"),
        ("latin-1", "„5 €“", "cp1252"),
        ("gb2312", "镕", "gbk"),
        ("Shift_JIS", "①", "cp932"),
        ("Windows-31J", "①", "cp932"),
        ("windows-874", "ก", "cp874"),
        ("cp850", "Zoë", "cp850"),
    ],
)
def test_an_encoding_means_what_browsers_take_it_to_mean(label, text, codec):
    assert read("text", text.encode(codec), encoding=label) == text
    assert b"".join(open_format("text", Options(encoding=label)).write(text)) == text.encode(codec)
    assert read("xml", f"<?xml version='1.0' encoding='{label}'?><a>{text}</a>".encode(codec)) == {"a": text}
    assert read("xml", b"".join(open_format("xml", Options(encoding=label)).write({"a": text}))) == {"a": text}


def test_a_byte_order_mark_outranks_the_encoding():
    assert read("csv", "\ufeffname,zip\nZoë,01234\nBo,9", encoding="windows-1252") == PEOPLE


def test_the_header_has_the_fields_of_all_rows_or_the_given_columns():
    assert written("csv", [{"a": 1}, {"b": [1, 2]}]) == 'a,b\r\n1,\r\n,"[1,2]"\r\n'
    assert written("csv", {"a": 1}, columns=["b", "a"], delimiter=";") == "b;a\r\n;1\r\n"
    assert written("csv", [], columns=["a", "b"]) == "a,b\r\n"


CELLS = st.text(',;\t|"\r\n aé', max_size=5).map(lambda text: f"x{text}y")


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(CELLS, min_size=1, max_size=3, unique=True), st.sampled_from(",;\t"), st.data())
def test_written_csv_reads_back(names, delimiter, data):
    rows = data.draw(st.lists(st.fixed_dictionaries(dict.fromkeys(names, CELLS)), min_size=1, max_size=4))
    assert read("csv", written("csv", rows, delimiter=delimiter)) == rows


@pytest.mark.slow
@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(["csv", "json", "jsonl", "xml"]), st.text(',;\t"\r\n a1=<>/&[]{}:', max_size=30) | st.binary())
def test_any_file_gives_data_or_a_message(name, content):
    try:
        data = read(name, content)
    except FileFault as fault:
        assert str(fault)
    else:
        assert name != "csv" or all(isinstance(cell, str) for row in data for cell in row.values())


def test_json_and_json_lines():
    assert read("json", '\ufeff{"id": 9007199254740993}\r\n') == {"id": 9007199254740993}
    assert read("jsonl", '\ufeff{"a": "x\u2028y"}\r\n\r\n[2]') == [{"a": "x\u2028y"}, [2]]
    assert written("json", {"é": [Decimal("1.10")]}) == '{\n  "é": [\n    1.10\n  ]\n}\n'
    assert written("jsonl", [{"a": "x\ny"}, 2]) == '{"a":"x\\ny"}\n2\n'


ORDERS = '<orders><order id="1"><name>Zoë &amp; co</name><note/></order><order id="2">late</order></orders>'
ORDERS_DATA = {"orders": {"order": [{"@id": "1", "name": "Zoë & co", "note": ""}, {"@id": "2", "#text": "late"}]}}


@pytest.mark.parametrize(
    "content",
    [
        ORDERS,
        "\ufeff\r\n<?xml version='1.0'?>" + ORDERS.replace("><order", ">\r\n  <!-- next --><order"),
        ("<?xml version='1.0' encoding='ISO-8859-1'?>" + ORDERS).encode("latin-1"),
        ("<?xml version='1.0' encoding='UTF-16'?>" + ORDERS).encode("utf-16"),
        "<?xml version='1.0' encoding='UTF-16'?>" + ORDERS,
        ORDERS.replace("Zoë &amp; co", "Zo&#235;<![CDATA[ & co]]>"),
        ORDERS.replace("<orders>", '<s:orders xmlns:s="urn:a" xmlns="urn:b">').replace("</orders", "</s:orders"),
        '<!DOCTYPE orders SYSTEM "orders.dtd">' + ORDERS,
    ],
)
def test_xml_as_it_is_saved(content):
    assert read("xml", content) == ORDERS_DATA


def test_xml_shapes():
    assert read("xml", "<a><b>1</b><c>2</c></a>", lists=["b"]) == {"a": {"b": ["1"], "c": "2"}}
    assert read("xml", "<p>a <b>bold</b> c</p>") == {"p": {"b": "bold", "#text": "a bold c"}}
    assert read("xml", '<a xmlns:x="urn:x"><id>1</id><x:id>2</x:id></a>') == {"a": {"id": "1", "{urn:x}id": "2"}}
    assert read("xml", '<a xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/>') == {"a": None}


@pytest.mark.parametrize(
    ("document", "orders"),
    [
        ("<orders/>", []),
        ("<orders>\n</orders>", []),
        ("<orders><order><skus/><sku>A</sku></order></orders>", [{"skus": {"sku": []}, "sku": "A"}]),
        ("<orders><order><skus><sku>A</sku></skus></order></orders>", [{"skus": {"sku": ["A"]}}]),
    ],
)
def test_a_list_under_its_parent_has_one_shape_for_any_number(document, orders):
    assert read("xml", document, lists=["orders/order", "skus/sku"]) == {"orders": {"order": orders}}


def test_written_xml_keeps_text_as_text():
    assert read("xml", written("xml", ORDERS_DATA)) == ORDERS_DATA
    text = written("xml", {"s:a": {"@xmlns:s": "urn:s", "@n": '"<', "s:b": ["<c/>", None]}})
    assert '<s:a xmlns:s="urn:s" n="&quot;&lt;">\n  <s:b>&lt;c/&gt;</s:b>\n  <s:b/>\n</s:a>' in text


@pytest.mark.parametrize(
    "document",
    [
        '<!DOCTYPE a [<!ENTITY e SYSTEM "FILE">]><a>&e;</a>',
        '<!DOCTYPE a [<!ENTITY e "text">]><a n="&e;"/>',
        '<!DOCTYPE a [<!ENTITY % e SYSTEM "FILE"> %e;]><a/>',
        '<!DOCTYPE a SYSTEM "FILE"><a>&e;</a>',
        '<!DOCTYPE a SYSTEM "FILE"><a n="&e;"/>',
    ],
)
def test_xml_entities_are_never_resolved(tmp_path, document):
    (tmp_path / "other").write_text('<!ENTITY e "private">')
    with pytest.raises(FileFault, match="never resolved"):
        read("xml", document.replace("FILE", (tmp_path / "other").as_uri()))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("json", '{"a": 1,\n}', "line 2, column 1 .* remove the comma|line 1, column 8 .*comma"),
        ("json", "// note\n{}", "no comments"),
        ("json", "```json\n{}\n```", "Markdown"),
        ("json", "{}\n{}", "format: jsonl"),
        ("json", "[NaN]", "NaN"),
        pytest.param("json", "[" * 100_000, "deeper", id="deep JSON"),
        ("json", " ", "empty"),
        ("jsonl", '{}\n\n{"a":\n1}', "line 3.*format: json"),
        ("xml", "<a>\n<b></a>", "line 2"),
        ("xml", "\n\n<?xml version='1.0'?><a>\n<b></a>", "line 4"),
        ("xml", "<a>A & B</a>", "&amp;"),
        ("xml", "<a>A&nbsp;B</a>", "the character itself"),
        ("xml", "<?xml version='1.0' encoding='klingon'?><a/>", 'encoding "klingon" is unknown'),
        ("xml", "<a>Zoë</a>".encode("cp1252"), '"encoding"'),
        pytest.param("xml", "<a>" * 150 + "</a>" * 150, "deeper", id="deep XML"),
        ("xml", "", "empty"),
    ],
)
def test_a_broken_file_names_the_cause(name, content, cause):
    with pytest.raises(FileFault, match=cause):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("csv", "a,b\n=1,2", {}, "format: text"),
        ("json", "{}", {}, "format: text"),
        ("csv", [{"a": 1}, [2]], {}, "row 2 is a list"),
        ("csv", None, {}, '"content" is null'),
        ("csv", [{"nmae": 1}], {"columns": ["name"]}, 'did you mean "name"'),
        ("text", "a\n€", {"encoding": "ascii"}, r"line 2 .* U\+20AC"),
        ("text", "a\n①", {"encoding": "latin-1"}, r"line 2 .* U\+2460"),
        ("xml", {"a": 1, "b": 2}, {}, "one root"),
        ("xml", {"a": {"first name": 1}}, {}, '"first name".*no spaces'),
        ("xml", {"a": {"s:b": 1}}, {}, "@xmlns:s"),
        ("xml", {"a": "\x01"}, {}, "control characters"),
        ("xml", {"a": {"b": [[1]]}}, {}, "a list"),
    ],
)
def test_content_that_does_not_fit_is_refused(name, content, options, cause):
    with pytest.raises(FileFault, match=cause):
        written(name, content, **options)
