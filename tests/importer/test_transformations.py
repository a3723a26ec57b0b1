"""Transformations between flat files, databases, workbooks, XML and JSON."""

import json
import sqlite3
from contextlib import closing

import openpyxl
import pytest
from lxml import etree

from tests.importer.exports import JSON, SEALED, XML, document, operation, source, tables, target, transformation

IN, OUT = source("In", file_name="in"), target("Out", file_name="out")
DB = source("Db", "Database", driver="ODBC", connectstring=SEALED, db_begin_quote='"', db_end_quote='"')
ORDERS = tables(
    *('"main"."order"', '"main"."order-line"'),
    relations=[('"main"."order"', "no", '"main"."order-line"', "order-no")],
    filters=[('"main"."order"', "no", ">0", "DESC"), ('"main"."order-line"', "unit-price", "", "ASC")],
)


def schema(content, attributes=""):
    return f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" {attributes}>{content}</xs:schema>'


def element(name, *children, type="string", after=""):
    repeats = ' maxOccurs="unbounded"' * name.endswith(".")
    start = f'<xs:element name="{name.rstrip(".")}"{repeats}'
    content = f"<xs:complexType><xs:sequence>{''.join(children)}</xs:sequence>{after}</xs:complexType>"
    return f"{start}>{content}</xs:element>" if children else f'{start} type="xs:{type}"/>'


ID = '<xs:attribute name="id" type="xs:string"/>'
SCHEMAS = {
    "order.xsd": schema(
        element(
            "order",
            element("buyer"),
            element("item.", element("sku"), element("qty", type="int"), after=ID),
            element("note."),
        ),
        'targetNamespace="urn:shop" elementFormDefault="qualified"',
    ),
    "jitterbit.json.cart.xsd": schema(
        element(
            "json",
            element("full name"),
            element("total", type="double"),
            element(
                "lines", element("item.", element("sku"), element("qty", type="int"), element("ok", type="boolean"))
            ),
            element("tags", element("item.")),
        )
    ),
    "jitterbit.json.list.xsd": schema(
        element("json", element("item.", element("no", type="int"), element("skus", element("item."))))
    ),
}
ORDER, CART, LIST = (
    (XML, "order.xsd", "{urn:shop}order"),
    (JSON, "jitterbit.json.cart.xsd", "json"),
    (JSON, "jitterbit.json.list.xsd", "json"),
)
ORDER_TEXT = """<s:order xmlns:s="urn:shop"><s:buyer>Ada</s:buyer>{}<s:note>n</s:note></s:order>"""
ITEMS = [
    '<s:item id="1"><s:sku>007</s:sku><s:qty>2</s:qty></s:item>',
    '<s:item id="2"><s:sku>b</s:sku><s:qty>10</s:qty></s:item>',
]


@pytest.fixture
def convert(imported, tmp_path):
    """Gives what the transformation writes."""
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("""
            create table "order" (no, buyer); insert into "order" values (1, 'Ada'), (2, 'Bo'), (3, 'Cy'), (0, 'Di');
            create table "order-line" ("order-no", sku, "unit-price");
            insert into "order-line" values (1, 'b', 7), (1, 'a', 5), (2, 'c', 1), (0, 'd', 1);
        """)

    def run(reads, writes, rules, given=None, reading=None, writing=OUT):
        reading = reading or (DB if isinstance(reads, str) else IN if reads else "1")
        project = imported(
            operation("Main", reading, transformation("Map", reads, writes, rules), writing), schemas=SCHEMAS
        )
        assert project.problems == {}
        if given is not None:
            project.put("in", given)
        assert project.run(**dict.fromkeys(project.variables, f"sqlite:///{tmp_path / 'shop.db'}")).error is None
        return project.temporary().get("out", b"").decode()

    return run


def test_flat_to_flat_with_a_pre_script_and_a_condition(convert):
    rules = {
        "[]": "[]",
        "//PRESCRIPT/": "$seen = Dict()",
        "/PRECONDITION/": "isNew = !HasKey($seen, Sku); $seen[Sku] = 1; IsNew",
        "Kind": "kind = ToUpper(Kind); kind",
        "Total": "Qty * Double(Unit?price) + length",
        "Sku": "Sku",
        "Empty": "",
        "Number": "SourceInstanceCount()",
    }
    reads, writes = (
        document("Sku Qty:Integer Unit-price Kind length:Integer"),
        document("Sku Empty Total Kind Number", "\t", ""),
    )
    given = 'head\n007,2,1.5 EUR,"=a,b",1\n007,9,9,x,0\nb,1,2,c,0\n'
    written = convert(
        reads,
        writes,
        rules,
        given,
        source("In", file_name="in", ignore_first=1),
        target("Out", file_name="out", writeHeaders=1),
    )
    assert written.splitlines() == ["Sku\tEmpty\tTotal\tKind\tNumber", "007\t\t4\t=A,B\t1", "b\t\t2\tC\t3"]


def test_a_select_of_its_own_takes_variables_as_values(convert):
    reads = tables(select="""select * from "order-line" where sku <> '[skipped{b}]' order by 3, 2""")
    assert convert(reads, document("a b"), {"a": "Sku", "b": "Unit?price"}).split() == ["c,1", "d,1", "a,5"]


def test_one_row_for_each_line_with_the_fields_of_its_head(convert):
    rules = {
        "[]": "[main:order.main:order?line.]",
        "a": "main:order.buyer",
        "b": "main:order.main:order?line.unit?price",
    }
    assert convert(ORDERS, document("a b"), rules).split() == ["Bo,1", "Ada,5", "Ada,7"]


def test_instances_of_a_table(convert):
    line = "main:order.main:order?line"
    rules = {"[]": "[main:order.]", "a": "main:order.buyer", "b": f"Sum({line}#.unit?price)", "c": f"{line}#2.sku"}
    assert convert(ORDERS, document("a b c"), rules).split() == ["Bo,1,", "Ada,12,b"]


def test_a_line_found_by_its_number(convert):
    line = "main:order.main:order?line"
    rules = {"[]": f"[{line}.]", "a": f"FindByPos(SourceInstanceCount(), {line}#.sku)", "b": "TargetInstanceCount()"}
    assert convert(ORDERS, document("a b"), rules).split() == ["c,1", "a,2", "b,3"]


def test_tables_to_json(convert):
    rules = {
        "[json$item.]": "[main:order.]",
        "json$item.no$": "main:order.no",
        "[json$item.skus$item.]": "[main:order.main:order?line.]",
        "json$item.skus$item.": "main:order.main:order?line.sku",
    }
    assert json.loads(convert(ORDERS, LIST, rules)) == [{"no": 2, "skus": ["c"]}, {"no": 1, "skus": ["a", "b"]}]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_xml_to_flat(convert, count):
    rules = {
        "[]": "[order$item.]",
        "a": "order$buyer$",
        "b": "order$item.id",
        "c": "order$item.sku$",
        "d": "order$item.qty$ + Sum(order$item#.qty$)",
        "e": "order$note.",
    }
    written = convert(ORDER, document("a b c d e"), rules, ORDER_TEXT.format("".join(ITEMS[:count])))
    assert written.split() == [[], ["Ada,1,007,4,n"], ["Ada,1,007,14,n", "Ada,2,b,22,n"]][count]


def test_xml_to_json_has_the_types_of_its_schema(convert):
    rules = {
        "json$total$": '"12.50"',
        "json$full?name$": "order$buyer$",
        "[json$lines$item.]": "[order$item.]",
        "json$lines$item./PRECONDITION/": "order$item.qty$ < 9",
        "json$lines$item.sku$": "order$item.sku$",
        "json$lines$item.qty$": "order$item.qty$",
        "json$lines$item.ok$": "1",
        "json$tags$item.": "order$item#2.sku$",
    }
    written = json.loads(convert(ORDER, CART, rules, ORDER_TEXT.format("".join(ITEMS))))
    assert written == {
        "full name": "Ada",
        "total": 12.5,
        "lines": [{"sku": "007", "qty": 2, "ok": True}],
        "tags": ["b"],
    }


def test_json_to_xml_has_the_order_and_namespace_of_its_schema(convert):
    rules = {
        "[order$note.]": "[json$tags$item.]",
        "order$note.": "json$tags$item.",
        "[order$item.]": "[json$lines$item.]",
        "order$item.qty$": "json$lines$item.qty$ * 2",
        "order$item.sku$": "json$lines$item.sku$",
        "order$item.id": "SourceInstanceCount()",
        "order$buyer$": "json$full?name$",
    }
    given = json.dumps({"full name": "A & B", "lines": [{"sku": "<a>", "qty": 2}], "tags": ["x", "y"]})
    written = etree.fromstring(convert(CART, ORDER, rules, given).encode(), etree.XMLParser(remove_blank_text=True))
    assert etree.tostring(written).decode() == (
        '<order xmlns="urn:shop"><buyer>A &amp; B</buyer><item id="1"><sku>&lt;a&gt;</sku><qty>4</qty></item>'
        "<note>x</note><note>y</note></order>"
    )


def test_a_request_without_a_source_is_posted(convert, service):
    post = target("Api", "HTTP", httpurl=f"{service.url}/carts", http_verb=2)
    convert(None, CART, {"json$full?name$": '"Ada"', "json$lines$item.qty$": "3"}, writing=post)
    (hit,) = service.hits["/carts"]
    assert (hit.json, hit.headers["content-type"]) == ({"full name": "Ada", "lines": [{"qty": 3}]}, "application/json")


def test_json_from_a_global_to_rows_in_a_global(imported):
    start = """$reply = '[{"no": 1, "skus": ["a", "b"]}, {"no": 2}, {"no": 3, "skus": ["c"]}]'"""
    rules = {"[]": "[json$item.skus$item.]", "a": "json$item.no$", "b": "json$item.skus$item."}
    reading, writing = source("In", "GlobalData", locator="reply"), target("Out", "GlobalData", locator="rows")
    main = operation("Main", start, reading, transformation("Map", LIST, document("a b"), rules), writing, "$rows")
    assert imported(main, schemas=SCHEMAS).run().result.split() == ["1,a", "1,b", "3,c"]


def test_rows_are_added_to_a_table(convert, tmp_path):
    writes, writing = (
        tables('"order-line"', filters=[("other", "order-no", "", "")], side="OutputStructure"),
        target("Db", "Database", connectstring=SEALED),
    )
    convert(
        document("a b:Integer"),
        writes,
        {"[order?line.]": "[]", "sku": "a", "order?no": "b"},
        "it's,40\nz,41\n",
        writing=writing,
    )
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        assert database.execute('select * from "order-line" where "order-no" > 9').fetchall() == [
            (40, "it's", None),
            (41, "z", None),
        ]


def test_a_workbook_is_read_as_a_file(imported, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Site Name", "Cost (net)"], ["North", 1.5]):
        (book["Sites 1"] if "Sites 1" in book else book.create_sheet("Sites 1")).append(row)
    book.save(tmp_path / "sites.xlsx")
    excel = source("Sites", "Database", driver="Microsoft Excel Driver (*.xls, *.xlsx)", connectstring=SEALED)
    rules = transformation(
        "Map", tables(select="select * from [Sites 1$]"), document("a b"), {"a": "Site?Name", "b": "Cost??net?"}
    )
    project = imported(operation("Main", excel, rules, OUT))
    assert project.run(sites_folder=str(tmp_path), sites_file="sites.xlsx").error is None
    assert project.temporary()["out"].split() == [b"North,1.5"]


def test_rules_that_cannot_be_carried_over_are_kept(imported):
    project = imported(operation("Main", IN, transformation("Map", document("a"), document("b"), {"c": "a + 1"}), OUT))
    assert (
        "fills c, which its file format does not have; its rules are in unconverted/map.txt"
        in project.problems["Main"][0]
    )
    assert "a + 1" in project.files["unconverted/map.txt"]
